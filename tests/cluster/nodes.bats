#!/usr/bin/env bats
# Faults that leave a node or its Slurm in a bad way. Each has a lab of its own.
# shellcheck disable=SC2016,SC2094,SC2317

load faults

# Starts a step in which rank 0 waits for rank 1, on n2.
start_waiting_for_n2() {
  start msrun --muster=grace=1 -w n1,n2 sh -c 'muster fence; touch up.$MUSTER_RANK
    [ $MUSTER_RANK = 0 ] || until [ -e go ]; do sleep 0.1; done; muster fence'
  eventually have_files 2 up.
}

lacks_the_plugin() { nsenter --mount --target "$(<"$LAB/$1.pid")" mount --bind /dev/null "$LAB/plugstack.conf"; }

@test "a killed slurmstepd is named by its node, and ends the step" {
  steps() {
    start_waiting_for_n2
    kill -KILL "$(ps -o ppid= -p "$(pids_on n2 muster-agent)")"
    finish
    echo "$output"
    exit "$status"
  }
  run in_other_lab --conf KillWait=1 steps
  expect_status 1
  expect_verdict "fence 2 cannot complete: the agent on n2 is gone, and with it rank 1"
}

@test "a node without the plugstack.conf line is named under --mpi=muster and under --muster" {
  steps() {
    lacks_the_plugin n2
    msrun -N2 --ntasks-per-node=2 muster fence
    echo "status $?"
    as_user srun --muster -N2 --ntasks-per-node=2 sh -c 'muster fence; exec sleep 50'
    echo "then status $?"
  }
  run -0 in_other_lab steps
  expect_text "--mpi=muster needs a line for spank_muster.so in this node's plugstack.conf"
  expect_text "muster: fence 1 cannot complete: rank 2 on n2 exited with code 1 before joining"
  expect_text "status 1"
  expect_text "srun was asked for muster, but this node's plugstack.conf lacks muster's line"
  expect_text "muster: no agent has joined from n2 (ranks 2-3); either the tasks there have yet to start"
  expect_text "muster: fence 1 cannot complete: the tasks on n2 run without muster; plugstack.conf there lacks its line"
  expect_text "then status 1"
}

@test "no key survives a job's requeue" {
  steps() {
    cat >task <<'SCRIPT'
muster get put 2>&1
muster publish published$MUSTER_RANK v && muster put put v && muster fence
touch done.${SLURM_RESTART_COUNT:-0}.$MUSTER_RANK
[ -n "$SLURM_RESTART_COUNT" ] || sleep 60
SCRIPT
    job=$(as_user sbatch --parsable --requeue -N2 -o job.out --wrap 'srun --mpi=muster sh task')
    eventually have_files 2 done.0
    scontrol requeue "$job"
    # Slurm would hold the requeued job for two minutes. It can start sooner, but not in the same
    # second in which Slurm revoked the previous launch.
    is_pending() { [ "$(squeue --noheader --format=%t)" = PD ]; }
    eventually is_pending
    sleep 2
    restart() { scontrol update "JobId=$job" StartTime=now 2>/dev/null; have_files 2 done.1; }
    eventually restart
    eventually no_job_is_left
    cat job.out
  }
  run -0 in_other_lab --conf AuthInfo=cred_expire=5 steps
  expect_output "$(repeated 2 'muster: no rank put the key "put" before a fence')"
}
