#!/usr/bin/env bats
# A request over a limit is refused clearly and leaves the store unchanged. An agent that runs out
# of resources says so. A sanitizer cannot run under a cap on memory.
# bats file_tags=release
# shellcheck disable=SC2016,SC2030,SC2031

load local

CASES=$TESTS/programs/limit_cases.py

# capped ULIMIT_OPTIONS MUSTER_RUN_ARGUMENT...: the daemons inherit the cap.
capped() { bounded bash -c "ulimit $1; exec muster run \"\$@\"" - "${@:2}"; }

# survives MEGABYTES SCRIPT: runs the script under that memory cap, and then prints a value that was
# put before it.
survives() {
  capped "-v $(($1 * 1024))" sh -c "muster put early intact; muster fence; $2; muster get early"
}

# fill PREFIX COUNT: a script that puts values of 16 MiB, up to the first refusal.
fill() { echo "for n in \$(seq $2); do head -c 16777216 /dev/zero | muster put $1\$n || break; done"; }

@test "going over the limit on key size, message size, connections or waits is refused, and the store is intact" {
  gives 0 "$(lines_of intact "muster: a key of 4097 bytes is over the limit of 4096")" \
    survives 200 'muster put "$(printf %04097d 0)" v'
  gives 0 "$(lines_of intact "a message of 4294967295 bytes is over the limit of 16842752")" \
    survives 200 "$CASES frame"
  gives 0 "$(lines_of intact "rank 0 already has 512 connections to its agent, which is the limit")" \
    survives 200 "$CASES connections"
  gives 0 "$(lines_of intact "rank 0 already waits for 1024 node attributes")" \
    survives 200 "muster exec $CASES waits"
}

@test "puts over the limit on unfenced data are refused, and the store is intact" {
  run -0 survives 700 "$(fill k 40)"
  expect_text "bytes since the last fence, and the limit is 536870912; fence first"
  expect_text intact
}

@test "a rank that never reads its replies stalls no other rank, and costs the agent bounded memory" {
  gives 0 "$(lines_of choked served)" capped "-v 200000" -n 2 sh -c '
    if [ $MUSTER_RANK = 0 ]; then "$0" deaf; muster publish choked served; muster fence
    else muster fetch choked; muster fence; fi' "$CASES"
}

@test "an agent that runs out of memory says so" {
  run capped "-v 150000" -n 2 --nodes 2 sh -c "$(fill k 20); muster fence"
  expect "a failure" test "$status" -eq 1
  expect_text "out of memory"
}

@test "an agent that runs out of descriptors says so" {
  run -1 capped "-n 64" sh -c 'for n in $(seq 70); do muster fetch k 2>/dev/null & done; wait $!'
  expect_text "failed: cannot accept a connection: Too many open files"
}

# grows_by_less_than KB MUSTER_RUN_ARGUMENT...
grows_by_less_than() {
  run -0 mrun "${@:2}"
  expect "less than $1 kB" test "${output#figure=}" -lt "$1"
}

@test "timed-out fetches leave nothing in the agent" {
  grows_by_less_than 1000 -n 20 "$PROGRAMS/growth" fetches 500
}

@test "a fence costs an agent about twice its data, however that is spread" {
  for shape in 1:1 4:1 4:2 6:6; do
    for value_kb in 1 1000; do
      grows_by_less_than 215000 -n "${shape%:*}" --nodes "${shape#*:}" "$PROGRAMS/growth" fence 100 "$value_kb"
    done
  done
}

@test "under a small limit on file size, the store, collectives and channels work" {
  for case in allreduce-sizes messages; do
    passes 3 capped "-f 100" -n 3 --nodes 2 "$PROGRAMS/api_cases" "$case"
    passes 2 mrun -n 2 bash -c '((MUSTER_RANK == 0)) || ulimit -f 100; exec "$@"' - "$PROGRAMS/api_cases" "$case"
  done
}

@test "a store past the hard limit on file size is refused, and past the soft limit it is not" {
  script='muster put early intact; muster fence; head -c 200000 /dev/zero | muster put k; muster fence; muster get early'
  run -0 capped "-f 100" sh -c "$script"
  expect_text 'bytes of shared memory: `ulimit -f` allows only 102400'
  expect_text intact
  gives 0 intact capped "-S -f 100" sh -c "$script"
}
