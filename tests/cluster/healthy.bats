#!/usr/bin/env bats
# muster does not end a step that could still finish, even if the step looks as if it has failed.
# shellcheck disable=SC2016

load faults

expect_seven_to_finish() {
  expect_no_text "muster:"
  expect "seven ranks to finish" test "$(grep -cx finished <<<"$output")" -eq 7
}

@test "a crash of a task that never used muster does not end the step" {
  step 'kill -SEGV $$' 'sleep 1.$MUSTER_RANK; echo finished; exit $MUSTER_RANK'
  expect_status 139
  expect_seven_to_finish
}

@test "a rank that fails after its last use of muster does not end the step" {
  step "muster fence; exit 9" 'muster fence; sleep 1.$MUSTER_RANK; echo finished'
  expect_status 9
  expect_seven_to_finish
}

@test "a rank's failure does not end the step while the others wait for a rank that is still running" {
  step "exit 9" '[ $MUSTER_RANK != 0 ] || { sleep 1.5; muster publish k finished; }; muster fetch k'
  expect_status 9
  expect_seven_to_finish
}

@test "a rank that fetches in the background a key that it will publish does not end the step" {
  step "exit 0" '[ $MUSTER_RANK = 0 ] || exec muster fetch k
    muster fetch k & sleep 1.5; muster publish k finished; wait'
  expect_status 0
  expect_seven_to_finish
}

@test "ranks that wait in MPI_Finalize while one writes its output get no verdict" {
  for mpi in mpich openmpi; do
    gives 0 written msrun -w n1 -n3 "$PROGRAMS/mpi_cases.$mpi" slow-finish
  done
}

@test "tasks that checkpoint on a signal can use the store, and exit without finalizing" {
  cat >task.py <<'PYTHON'
import os, pathlib, signal, subprocess, sys, time

rank = int(os.environ["MUSTER_RANK"])
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGUSR1])
pmi = int(os.environ["PMI_FD"])
os.write(pmi, b"cmd=init pmi_version=1 pmi_subversion=1\n")
os.read(pmi, 100)
pathlib.Path(f"up.{rank}").touch()
signal.sigwait([signal.SIGTERM, signal.SIGUSR1])
if rank == 1:
    subprocess.run(["muster", "publish", "state", "saved"], check=True)
else:
    time.sleep(1)
    subprocess.run(["muster", "fetch", "state"], check=True)
sys.exit(99)
PYTHON
  for signal in TERM USR1; do
    rm -f up.*
    start msrun -J checkpoint -N2 python3 task.py
    eventually have_files 2 up.
    scancel --signal=$signal "$(squeue --noheader --name=checkpoint --states=R --format=%A).0"
    finish
    expect_status 99
    expect_text saved
    expect_no_text "cannot complete"
  done
}

@test "time spent suspended does not count towards the timeout" {
  start msrun --muster=timeout=6 -J sleeper -N2 sh -c 'touch up.$MUSTER_RANK
    [ $MUSTER_RANK = 0 ] || until [ -e go ]; do sleep 0.1; done; muster fence'
  eventually have_files 2 up.
  job=$(squeue --noheader --name=sleeper --format=%A)
  scontrol suspend "$job"
  sleep 7
  scontrol resume "$job"
  touch go
  finish
  expect_status 0
  expect_output ""
}

# A tracer stands in for an overloaded node, on which the agent waits for a CPU.
@test "an agent that is delayed for 4 s at the end of its tasks still reports their exits" {
  start msrun --muster=debug=on -w n2 sh -c 'touch up; until [ -e go ]; do sleep 0.1; done'
  eventually test -e up
  python3 -c 'import ctypes, sys, time
for request in 0x4206, 0x4207: # PTRACE_SEIZE, PTRACE_INTERRUPT
    assert ctypes.CDLL(None).ptrace(request, int(sys.argv[1]), None, None) == 0
open("go", "w").close()
time.sleep(4)' "$(pids_on n2 muster-agent)"
  finish
  expect_status 0
  expect_text "rank 0 exited with code 0"
}
