#!/usr/bin/env bats
# The PMIx server, through a raw libpmix client.
# shellcheck disable=SC2016

load ../helpers

CASES=$PROGRAMS/pmix_cases

@test "pmix: job, node and rank data are right for an uneven layout" {
  run msrun -N2 -n4 -m plane=3 "$CASES" layout
  map="(vector,(0,1,3),(1,1,1))"
  expect_sorted "0 of 4: local 0 of 3, peers 0,1,2, node 0 of 2, app 0; next on n1; $map
1 of 4: local 1 of 3, peers 0,1,2, node 0 of 2, app 0; next on n1; $map
2 of 4: local 2 of 3, peers 0,1,2, node 0 of 2, app 0; next on n2; $map
3 of 4: local 0 of 1, peers 3, node 1 of 2, app 0; next on n1; $map"
}

@test "pmix: and for a cyclic one" {
  run msrun -N2 -n4 --ntasks-per-node=2 -m cyclic "$CASES" layout
  map="(vector,(0,2,1),(0,2,1))"
  expect_sorted "0 of 4: local 0 of 2, peers 0,2, node 0 of 2, app 0; next on n2; $map
1 of 4: local 0 of 2, peers 1,3, node 1 of 2, app 0; next on n1; $map
2 of 4: local 1 of 2, peers 0,2, node 0 of 2, app 0; next on n2; $map
3 of 4: local 1 of 2, peers 1,3, node 1 of 2, app 0; next on n1; $map"
}

@test "pmix: a heterogeneous job is one world, with an application for each component" {
  run msrun -N1 -n2 -w n1 "$CASES" layout : -N1 -n1 -w n2 "$CASES" layout
  map="(vector,(0,1,2),(1,1,1))"
  expect_sorted "0 of 3: local 0 of 2, peers 0,1, node 0 of 2, app 0; next on n1; $map
1 of 3: local 1 of 2, peers 0,1, node 0 of 2, app 0; next on n2; $map
2 of 3: local 0 of 1, peers 2, node 1 of 2, app 1; next on n1; $map"
}

@test "pmix: a rank's locality is the CPUs that it is bound to" {
  run msrun -n1 taskset -c 0 "$CASES" locality
  expect_output "hwloc:0"
}

@test "pmix: fences bring every rank's data, on even, uneven and cyclic layouts" {
  for layout in "-N4 --ntasks-per-node=1" "-N2 -m plane=3" "-N2 --ntasks-per-node=2 -m cyclic"; do
    # shellcheck disable=SC2086
    run msrun -n4 $layout "$CASES" fence
    expect_output "$(repeated 4 1218)"
  done
}

@test "pmix: and so they do for a client that speaks an older encoding" {
  run msrun -n1 env PMIX_MCA_bfrops=v3 "$CASES" fence
  if contains "$output" "PMIx_Init("; then skip "libpmix 5 and later cannot be made to speak it"; fi
  run msrun -N4 -n4 env PMIX_MCA_bfrops=v3 "$CASES" fence
  expect_output "$(repeated 4 1218)"
}

@test "pmix: a value that changes between fences of different groups is always the latest" {
  for keys in shared own; do
    run msrun -N4 --ntasks-per-node=4 "$CASES" "rewrite-$keys"
    expect_output "$(repeated 16 12113)"
  done
}

@test "pmix: of many fences that nobody read from, each key's latest value is kept" {
  run msrun -N3 -n3 "$CASES" overwrite
  expect_output "$(repeated 3 "5 40")"
}

@test "pmix: a get that names no rank finds what a fence brought from any node" {
  run msrun -N3 -n3 "$CASES" anyones
  expect_output "$(repeated 3 77)"
}

@test "pmix: fences over different subsets run at the same time" {
  run msrun --muster=fanout=1 -N4 -n6 "$CASES" subsets
  expect_sorted "$(printf '%s\n' '0: 6' '1: 9' '2: 6' '3: 9' '4: 6' '5: 9')"
}

@test "pmix: direct modex fetches what no fence brought, and waits for a late rank" {
  run msrun -N3 -n5 "$CASES" modex
  expect_output "$(repeated 5 70)"
}

@test "pmix: nodes where no rank speaks PMIx stall nothing, and start no server" {
  run msrun --muster=fanout=1 -N4 -n4 sh -c 'case $MUSTER_RANK in
    0 | 2) "$0" silent-nodes && muster publish "done-$MUSTER_RANK" 1 ;;
    3) muster fetch done-0 >/dev/null; pgrep -c -P "$(pgrep -P $PPID muster-agent)"; true ;;
    esac' "$CASES"
  expect_sorted "$(printf '%s\n' 2 2 0)"
}

@test "pmix: publish, lookup with and without waiting, and unpublish" {
  run msrun -N3 -n4 "$CASES" names
  expect_output "$(repeated 4 'a;b c from 3')"
}

@test "pmix: connect and disconnect" {
  run msrun -N4 -n5 "$CASES" connect
  expect_sorted "$(printf '%s\n' 3 2 3 2 3)"
}

@test "pmix: each group gets one context id, which no other group has" {
  run msrun -N3 -n6 "$CASES" groups
  expect_status 0
  expect "12 lines" test "${#lines[@]}" -eq 12
  expect "one id a group" test "$(sort -u <<<"$output" | wc -l)" -eq 4
  expect "four ids" test "$(cut -d' ' -f2 <<<"$output" | sort -u | wc -l)" -eq 4
}

@test "pmix: an unsupported request is refused" {
  run msrun -N2 -n2 "$CASES" unsupported
  expect_output "$(repeated 2 refused)"
}

@test "pmix: abort ends the step with its code, and its message stays one line" {
  run msrun -N2 -n4 --ntasks-per-node=2 "$CASES" abort
  expect_status 42
  expect_text 'muster: rank 3 on n2 aborted with code 42: on\npurpose'
}

@test "pmix: two programs run in turn in one task" {
  run msrun -N2 -n4 sh -c '"$0" fence && "$0" fence' "$CASES"
  expect_output "$(repeated 8 1218)"
}

@test "pmix: a libpmix in the user's library path does not reach the server" {
  mkdir -p "$LAB/work/lib"
  echo "not a library" >"$LAB/work/lib/libpmix.so.2"
  LD_LIBRARY_PATH=$LAB/work/lib run msrun -N2 -n4 env -u LD_LIBRARY_PATH "$CASES" fence
  expect_output "$(repeated 4 1218)"
}

@test "pmix: a server that dies ends the step, and is named" {
  run msrun -w n2 -n1 sh -c '"$0" fence; kill -KILL "$(pgrep -P "$(pgrep -P $PPID muster-agent)")"
    sleep 60' "$CASES"
  expect_status 1
  expect_text "muster: the agent on n2 failed: its PMIx server was killed by signal 9"
}

# Prints what happens to a connection that says nothing: 1 if it is hung up on, above 128 if kept.
knock() {
  nsenter --net=/run/netns/n1 setpriv --reuid="$1" --regid=nogroup --clear-groups \
    bash -c 'exec 3<>"/dev/tcp/127.0.0.1/$0" && read -r -t "$1" -u 3; echo $?' "$2" "$3"
}

@test "pmix: another user is turned away at the agent's port and at libpmix's own" {
  coproc STEP { msrun -w n1 -n1 "$CASES" linger 2>&1; }
  step=$STEP_PID input=${STEP[1]}
  exec {answers}<&"${STEP[0]}"
  read -r line <&"$answers"
  [ "$line" = connected ]
  port_of() { nsenter --net=/run/netns/n1 ss -Hltnp | grep -F "\"$1\"" | grep -oP '127.0.0.1:\K\d+'; }

  for port in $(port_of muster-agent); do
    [ "$(knock daemon "$port" 30)" -eq 1 ]
    [ "$(knock nobody "$port" 0.3)" -gt 128 ]
  done
  [ "$(knock daemon "$(port_of muster-pmix)" 30)" -eq 1 ]

  exec {input}>&-
  read -r line <&"$answers"
  [ "$line" = 300 ]
  wait "$step"
}
