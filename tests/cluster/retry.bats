#!/usr/bin/env bats
# The setting report, and muster retry.
# shellcheck disable=SC2016,SC2030,SC2031,SC2094,SC2317

load faults

# reported KEY...: their values in report.json.
reported() { python3 -c 'import json, sys; report = json.load(open("report.json")); print(*map(report.get, sys.argv[1:]))' "$@"; }

# in_job NODES SCRIPT
in_job() { as_user salloc --quiet -N"$1" -w "n[1-$1]" sh -c "$2"; }

@test "report: the outcome of a step that completes, has a verdict, only fails, or times out" {
  keys=(version outcome cause rank node code)
  step true true --muster=report=report.json
  gives 0 "1 completed None None None 0" reported "${keys[@]}"
  step "exit 3" "muster fence" --muster=report=report.json
  gives 0 "1 failed rank 5 n3 3" reported "${keys[@]}"
  gives 0 "['n1', 'n2', 'n3', 'n4']" reported nodes
  run -0 reported message started failed ended
  [[ $output =~ ^fence\ 1\ cannot\ complete:\ rank\ 5.*(\ 2[0-9-]{9}T[0-9:.]{12}Z){3}$ ]]
  step "exit 4" true --muster=report=report.json
  gives 0 "1 failed rank 5 n3 4" reported "${keys[@]}"
  step "exec sleep 50" "muster fence" --muster=report=report.json,timeout=0.5
  gives 0 "failed timeout 1" reported outcome cause code
}

@test "report: the name may have blanks, the job, the step and ~, and a bad one is refused before the launch" {
  mkdir -m 777 "my reports"
  run -0 msrun --muster="report=~/${PWD##*/}/my reports/%j.%s 100%%.json" -n1 printenv SLURM_JOB_ID
  grep -q "\"step\":\"$output.0\"" "my reports/$output.0 100%.json"
  run -1 msrun --muster=report=missing/report.json -n1 touch ran
  expect_text "cannot write the report in $PWD/missing: No such file or directory"
  [ ! -e ran ]
}

@test "retry: a failed step runs again, with its count, until it succeeds or the attempts are used up" {
  export TASK='[ $MUSTER_RANK = 0 ] || [ $MUSTER_RESTART_COUNT = 2 ] || exit $((MUSTER_RESTART_COUNT + 3)); muster fence'
  run -0 in_job 2 'muster retry -- srun --quiet --mpi=muster sh -c "$TASK"'
  expect_text "muster: attempt 1 of 4 ended with code 3: fence 1 cannot complete: rank 1 on n2 exited with code 3"
  expect_text "running it again, with n2 again, because the job has no spare"
  run -4 in_job 2 'muster retry --max 1 srun --quiet --mpi=muster sh -c "$TASK"'
  expect_text "; not running it again, because that was the last"
}

@test "retry: a node that has the first failure twice is left out, beside the user's own --exclude" {
  export TASK='[ $SLURMD_NODENAME != n2 ] || exit 3; muster fence && echo $MUSTER_RESTART_COUNT on $SLURMD_NODENAME'
  run -0 in_job 4 'muster retry -- srun --quiet --mpi=muster -N2 -n2 -x n3 sh -c "$TASK" -x other'
  expect_text "running it again, without n2, which had the first failure twice"
  output=$(grep '^[0-9]' <<<"$output")
  expect_sorted "$(lines_of "2 on n1" "2 on n4")"
}

@test "retry: an MPI program runs again, though --no-kill is set" {
  export TASK='[ $MUSTER_RESTART_COUNT = 0 ] || exec "$0" world; exec "$0" die'
  run -0 in_job 2 'muster retry -- srun --no-kill --mpi=muster -O -n4 sh -c "$TASK" $PROGRAMS/mpi_cases.openmpi'
  expect_text "size 4, nodes [0 1] [2 3], sum 6"
}

@test "retry: nothing runs again after a cancel, a time limit's SIGTERM or Ctrl-C, and signals are passed on" {
  export TASK='trap "touch got.$MUSTER_RANK" USR1; touch up.$MUSTER_RESTART_COUNT.$MUSTER_RANK; while :; do sleep 0.1; done'
  for way in 'scancel $job.0' 'scancel --signal=TERM $job.0' 'kill -TERM $retry' 'kill -INT $retry; sleep 0.2; kill -INT $retry'; do
    rm -f up.* got.*
    start in_job 2 'echo $$ >retry.pid; exec env --default-signal muster retry -- srun --mpi=muster bash -c "$TASK"'
    eventually have_files 2 up.
    # shellcheck disable=SC2034
    job=$(squeue --noheader --states=R --format=%A) retry=$(<retry.pid)
    kill -USR1 "$retry"
    eventually have_files 2 got.
    eval "$way"
    finish
    expect_text "; not running it again, because it was cancelled"
    have_files 2 up.
  done
  start in_job 2 'muster retry -- srun --mpi=muster sh -c "muster fence; touch fenced.\$MUSTER_RANK; exec sleep 50"'
  eventually have_files 2 fenced.
  scancel "$(squeue --noheader --states=R --format=%A).0"
  finish
  expect_text "the step was killed; not running it again, because it was cancelled"
}

@test "retry: a step that cannot start is not run again" {
  run -1 in_job 1 'muster retry -- srun --mpi=muster -N2 true'
  expect_text "attempt 1 of 4 ended with code 1; not running it again, because it left no report"
}
