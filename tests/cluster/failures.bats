#!/usr/bin/env bats
# A wait that cannot end, or is slow to, is named; a healthy step is left alone.
# shellcheck disable=SC2016

load ../helpers

# Eight ranks, two to a node. Rank 5, on n3, runs the first script and the others the second.
step() {
  run msrun "${@:3}" -N4 --ntasks-per-node=2 sh -c "if [ \$MUSTER_RANK = 5 ]; then $1; else $2; fi"
}

# The one line from muster, which may count fewer waiters if some rank is slow to start.
expect_verdict() {
  local said
  said=$(grep '^muster: .* cannot complete' <<<"$output" || true)
  expect "one verdict: $1" test "${said%%; [1-7] rank*}" = "muster: $1"
}

@test "failures: a rank that exits before joining is named, over every protocol" {
  for client in "muster fence" "$PROGRAMS/wireup.pmi2 0 8"; do
    step "sleep 0.5; exit 3" "exec $client"
    expect_status 3
    expect_verdict "fence 1 cannot complete: rank 5 on n3 exited with code 3 before joining"
  done
  step "sleep 0.5; exit 3" "exec $PROGRAMS/wireup.pmix 0 8"
  expect_status 3
  expect_verdict "PMIx fence 1 cannot complete: rank 5 on n3 exited with code 3 before joining"
}

@test "failures: exit code 0, before the others begin to wait, gives srun code 1" {
  step "exit 0" "sleep 0.5; muster fence"
  expect_status 1
  expect_verdict "fence 1 cannot complete: rank 5 on n3 exited with code 0 before joining"
}

@test "failures: a rank killed between two fences gives srun its signal" {
  step 'muster fence; kill -KILL $$' "muster fence; muster fence"
  expect_status 137
  expect_verdict "fence 2 cannot complete: rank 5 on n3 was killed by signal 9 (Killed)"
}

@test "failures: a killed agent is named, at the root, inside the tree or at a leaf" {
  for node in 0 1 3; do
    run msrun --muster=fanout=1 -N4 -n4 sh -c '[ $MUSTER_RANK = $0 ] || exec muster fence
      sleep 0.5; kill -KILL $(pgrep -P $PPID muster-agent); sleep 60' "$node"
    expect_status 1
    expect_verdict "fence 1 cannot complete: the agent on n$((node + 1)) is gone, and with it rank $node"
  done
}

@test "failures: a fetch is given up when its publisher has failed and all others wait" {
  step "exit 4" "muster fetch port"
  expect_status 4
  expect_verdict 'fetch of "port" cannot complete: rank 5 on n3 exited with code 4 before joining'
}

@test "failures: with on-failure=continue the waiters get the error, and go on" {
  step "exit 0" 'for i in 1 2; do muster fence 2>&1 | grep -o "rank 5 on n3 exited" ; done' \
    --muster=on-failure=continue
  expect_status 0
  expect_verdict "fence 1 cannot complete: rank 5 on n3 exited with code 0 before joining"
  expect "two errors a rank" test "$(grep -cx 'rank 5 on n3 exited' <<<"$output")" -eq 14
}

@test "failures: slow ranks are named with their state, and timeout ends the step" {
  run msrun --muster=warn=2,timeout=3 -N4 --ntasks-per-node=2 sh -c 'case $MUSTER_RANK in
    2 | 3) sleep 60 ;;
    4) muster put k v; sleep 60 ;;
    7) muster fetch --timeout 0 k 2>/dev/null; sleep 1.5; muster fetch k ;;
    *) muster fence ;;
    esac'
  who="for 4 of 8 ranks: 2-3 on n2 (never joined), 4 on n3 (joined, not waiting)"
  expect_status 1
  expect_text "muster: fence 1 has waited 2 s $who, 7 on n4"
  expect_text "muster: fence 1 has waited 3 s $who, 7 on n4 (waiting for something else); timeout=3s ends the step"
}

@test "failures: a late rank is warned of, at doubling intervals, and not killed" {
  step "sleep 3.5; muster fence" "muster fence" --muster=warn=1
  expect_status 0
  expect_text "muster: fence 1 has waited 1 s for"
  expect_text "muster: fence 1 has waited 2 s for 1 of 8 ranks: 5 on n3 (never joined)"
  expect_no_text "waited 3 s"
}

@test "failures: ranks that end at different times with any code are left alone" {
  step "muster fence; exit 9" "muster fence; sleep 1.\$MUSTER_RANK; echo finished"
  expect_status 9
  expect_no_text "muster:"
  expect "seven ranks to finish" test "$(grep -cx finished <<<"$output")" -eq 7
}

@test "failures: a rank may fail while others wait for one that is still at work" {
  step "exit 9" '[ $MUSTER_RANK != 0 ] || { sleep 1.5; muster publish k finished; }; muster fetch k'
  expect_status 9
  expect "seven ranks to finish" test "$(grep -cx finished <<<"$output")" -eq 7
}

@test "failures: time spent suspended does not count towards the timeout" {
  msrun --muster=timeout=4 -w n1,n2 -n2 sh -c \
    'touch "$0.$MUSTER_RANK"; [ $MUSTER_RANK = 0 ] || until [ -e "$0.go" ]; do sleep 0.1; done
    muster fence' "$LAB/work/sleeper" >"$LAB/work/sleeper.out" 2>&1 &
  launcher=$!
  until [ -e "$LAB/work/sleeper.0" ]; do sleep 0.1; done
  # As `scontrol suspend` would, but without its two seconds' grace.
  agent=$(ip netns pids n1 | xargs ps -o pid=,comm= -p | awk '$2 == "muster-agent" { print $1 }')
  sleep 0.5
  kill -STOP "$agent"
  sleep 5
  kill -CONT "$agent"
  sleep 0.5
  touch "$LAB/work/sleeper.go"
  wait "$launcher"
  [ ! -s "$LAB/work/sleeper.out" ]
}
