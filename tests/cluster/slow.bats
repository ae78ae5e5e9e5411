#!/usr/bin/env bats
# Slow ranks are named in warnings, and by `muster status`.
# shellcheck disable=SC2016

load faults

# Of eight ranks, 2 and 3 never join, 4 does something else, 6 is stopped and 7 waits for a key.
dawdle='case $MUSTER_RANK in
  2 | 3) ;;
  4) muster put k v ;;
  6) touch up.6; kill -STOP $$ ;;
  7) muster fetch k & ;;
  *) muster fence & ;;
  esac
  touch up.$MUSTER_RANK; exec sleep 60'
who="for 5 of 8 ranks: 2-3 on n2 (never joined), 4 on n3 (joined, not waiting), 6 on n4 (stopped),"
who+=" 7 on n4 (waiting for something else)"

user_sees() { run as_user muster status "${@:2}" && contains "$output" "$1"; }

start_dawdlers() {
  start msrun -J dawdlers -N4 --ntasks-per-node=2 sh -c "$dawdle"
  eventually have_files 8 up.
  job=$(squeue --noheader --name=dawdlers --states=R --format=%A)
  eventually user_sees "$who" "$job"
}

stop_dawdlers() {
  scancel --signal=KILL "$job"
  finish
}

@test "slow ranks are named with their state, and the timeout setting ends the step" {
  run msrun --muster=warn=2,timeout=3 -N4 --ntasks-per-node=2 sh -c "$dawdle"
  expect_status 1
  expect_text "muster: fence 1 has waited 2 s $who"
  expect_text "has waited 3 s for"
  expect_text "; timeout=3s ends the step"
}

@test "a late rank is named in warnings at doubling intervals, and is not killed" {
  step "sleep 3.5; muster fence" "muster fence" --muster=warn=1
  expect_status 0
  expect_text "muster: fence 1 has waited 1 s for"
  expect_text "muster: fence 1 has waited 2 s for 1 of 8 ranks: 5 on n3 (never joined)"
  expect_no_text "waited 3 s"
}

@test "a PMIx rank that waits on the same node as a late rank is not reported as missing" {
  step "sleep 3; exec $PROGRAMS/wireup.pmix 0 8" "exec $PROGRAMS/wireup.pmix 0 8" --muster=warn=2
  expect_status 0
  expect_text "muster: PMIx fence 1 has waited 2 s for 1 of 8 ranks: 5 on n3 (never joined)"
}

@test "a deadlock is reported" {
  step "muster fetch k" "muster fence" --muster=timeout=2
  expect_status 1
  expect_text 'muster: deadlock: every rank waits, and no wait can be met: 0-4,6-7 in fence 1, 5 in fetch of "k"'
}

@test "muster status answers the job's owner on srun's host and on a node, and no other user" {
  start_dawdlers
  expect_status 0
  expect_text "step $job.0: 8 ranks on 4 nodes"
  expect_text "  fence 1: 0-1,5 waiting for "
  expect_text "  never joined: 2-3"
  for which in "" "$job" " $job.0 "; do
    run -0 nsenter --net=/run/netns/n3 setpriv --reuid=nobody --regid=nogroup --clear-groups \
      muster status ${which:+"$which"}
    expect_text "$who"
  done

  run -0 as_user muster status --json "$job.0"
  gives 0 "$job.0 False 0-1,5 n2:2-3:never_joined n3:4:running n4:6:stopped n4:7:waiting" python3 -c '
import json, sys
[step] = json.loads(sys.argv[1])["steps"]
[wait] = [wait for wait in step["waits"] if wait["name"] == "fence 1"]
print(step["step"], step["partial"], wait["waiting"], *("{node}:{ranks}:{state}".format(**some) for some in wait["awaited"]))
' "$output"

  run -1 setpriv --reuid=daemon --regid=nogroup --clear-groups muster status "$job"
  expect_output "muster: you have no running step that uses muster in $job"
  stop_dawdlers
}

@test "muster status marks its answer as partial when a node does not reply" {
  start_dawdlers
  kill -STOP "$(pids_on n2 muster-agent)"
  run -0 as_user muster status
  expect_text "PARTIAL: no answer from n2"
  expect_text "2-3 on n2 (its node does not answer), 4 on n3 (joined, not waiting)"
  stop_dawdlers
}

@test "muster status reaches a batch job's step from the login host, and --watch exits when the step ends" {
  job=$(as_user sbatch --parsable -N2 -o job.out --wrap \
    'srun --mpi=muster sh -c "[ \$MUSTER_RANK = 0 ] || until [ -e go ]; do sleep 0.1; done; muster fence"')
  eventually user_sees "for 1 of 2 ranks: 1 on n2 (never joined)" "$job"
  start as_user muster status --watch --json
  eventually grep -q '"name":"fence 1"' started.out
  touch go
  finish
  expect_status 0
  [ ! -s job.out ]
}

@test "stats=on shows the time of each start-up phase, and the slowest node" {
  step "sleep 1; muster fence" "muster fence" --muster=stats=on
  expect_status 0
  expect_text "muster: start-up of 8 ranks on 4 nodes"
  [[ $output =~ programs\ loading[^$'\n']*ms\ +n3\ ([0-9]+) ]]
  ((BASH_REMATCH[1] >= 1000))
  expect_text "that fence, waiting for all nodes"
}
