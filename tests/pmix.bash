# shellcheck shell=bash
# What every release of libpmix must do under muster, for tests/cluster/pmix.bats and
# tests/clients/pmix.bats. LIBPMIX is a folder with the release, or empty for Debian's.
# shellcheck disable=SC2154

CASES=$PROGRAMS/pmix_cases

# pmix_case "SRUN_OPTION..." CASE [ARGUMENT...]
pmix_case() {
  # shellcheck disable=SC2086
  run msrun $1 env LD_LIBRARY_PATH="${LIBPMIX:-}" "$CASES" "${@:2}"
}

# each_prints COUNT LINE: the latest case succeeded, and that many ranks printed the line.
each_prints() {
  expect_output "$(repeated "$1" "$2")"
  expect_status 0
}

uneven_job_data() {
  local map="(vector,(0,1,3),(1,1,1))"
  pmix_case "-N2 -n4 -m plane=3" layout
  expect_sorted "0 of 4: local 0 of 3, peers 0,1,2, node 0 of 2, app 0; next on n1; $map
1 of 4: local 1 of 3, peers 0,1,2, node 0 of 2, app 0; next on n1; $map
2 of 4: local 2 of 3, peers 0,1,2, node 0 of 2, app 0; next on n2; $map
3 of 4: local 0 of 1, peers 3, node 1 of 2, app 0; next on n1; $map"
}

fences() {
  local layout
  for layout in "-N4 --ntasks-per-node=1" "-N2 -m plane=3" "-N2 --ntasks-per-node=2 -m cyclic"; do
    pmix_case "-n4 $layout" fence
    each_prints 4 1218
  done
}

direct_modex() { pmix_case "-N3 -n5" modex && each_prints 5 70; }

names() { pmix_case "-N3 -n4" names && each_prints 4 'a;b c from 3'; }

scopes() { pmix_case "-N2 --ntasks-per-node=2" scopes && each_prints 4 ok; }

refresh() { pmix_case "-N2 -n3" refresh && each_prints 3 ok; }

resolve() { pmix_case "-w n1,n2 --ntasks-per-node=2" resolve && each_prints 4 "n1,n2; 2 on the last, from 2"; }

events() { pmix_case "-N2 --ntasks-per-node=2" events && each_prints 3 "event -3001 of rank 3"; }

connections() {
  pmix_case "-N4 -n5" connect
  expect_sorted "$(lines_of 3 2 3 2 3)"
}

context_ids() {
  pmix_case "-N3 -n6" groups
  expect_status 0
  expect "12 lines" test "${#lines[@]}" -eq 12
  expect "one id a group" test "$(sort -u <<<"$output" | wc -l)" -eq 4
  expect "four ids" test "$(cut -d' ' -f2 <<<"$output" | sort -u | wc -l)" -eq 4
}
