#!/usr/bin/env bats
# Stand-ins for Linux before 6.15, where a shell can hide its program's exit code.
# shellcheck disable=SC2016

load faults
load ../mpi

# forgetting_exit_codes SCRIPT COMMAND...: each of four ranks runs the command and then the script.
# Rank 2's agent is stopped meanwhile, so it cannot read the exit code before the shell has.
forgetting_exit_codes() {
  rm -f up go
  as_user "$PROGRAMS/kernel_without" exit_codes "${ALSO_WITHOUT[@]}" muster run -n 4 sh -c '
    if [ $MUSTER_RANK = 2 ]; then
      agent=$(pgrep -x -P $PPID muster-agent)
      (until [ -e up ]; do sleep 0.1; done; kill -STOP $agent; touch go) &
      "$@"; kill -CONT $agent
    else
      "$@"
    fi; eval "$0"' "$@"
}

ALSO_WITHOUT=()
GOES_ON='[ $MUSTER_RANK != 2 ] || exec sleep 50'
LEAVE=("$PROGRAMS/mpi_cases.mpich" leave)

# libmuster_rank_2 SCRIPT STATEMENT: rank 2 runs the statement, while the others go on to a fence.
libmuster_rank_2() {
  forgetting_exit_codes "$1" python3 -c "import ctypes, os, signal, sys, time
muster, world = ctypes.CDLL('$PREFIX/lib/libmuster.so'), ctypes.c_void_p()
assert muster.muster_init(ctypes.byref(world)) == 0 and muster.muster_fence(world) == 0
if os.environ['MUSTER_RANK'] == '2':
    open('up', 'w').close()
    while not os.path.exists('go'): time.sleep(0.01)
    $2
sys.exit(muster.muster_fence(world))"
}

@test "stand-in: an MPI program with an unknown exit code ends no step that can finish" {
  WAY=late gives 0 "$(repeated 4 finished)" forgetting_exit_codes "echo finished" "${LEAVE[@]}"
}

@test "stand-in: without breakpoints, spinning MPI ranks are found stuck, though the script has started another program" {
  ALSO_WITHOUT=("$PROGRAMS/kernel_without" breakpoints)
  WAY=stuck TIME_LIMIT=120 run -1 forgetting_exit_codes '"$1" world' "${LEAVE[@]}"
  expect_first_named "muster: rank 2 on head ended without finalizing"
  expect_text "ranks 0-1,3 have waited 30 s in MPI_Recv"
}

@test "stand-in: without breakpoints, a loop that is always in the same MPI call is not stuck" {
  ALSO_WITHOUT=("$PROGRAMS/kernel_without" breakpoints)
  MUSTER_OPTIONS=watch=on,warn=1 WAY=busy run -0 forgetting_exit_codes "echo finished" "${LEAVE[@]}"
  expect_no_text " waited "
  gives 0 4 grep -c ^finished <<<"$output"
}

@test "stand-in: libmuster tells its exit code, and its program's crash ends a step that waits for it" {
  run -3 libmuster_rank_2 "$GOES_ON" "sys.exit(3)"
  expect_first_named "rank 2 on head exited with code 3 without finalizing"
  run -1 libmuster_rank_2 "$GOES_ON" "os.kill(os.getpid(), signal.SIGKILL)"
  expect_first_named "muster: rank 2 on head ended without finalizing; 3 ranks were waiting in fence 2"
}

@test "stand-in: after libmuster's exit with 0, a later program of the task may complete the fence" {
  gives 0 "" libmuster_rank_2 '[ $MUSTER_RANK != 2 ] || { sleep 3; muster fence; }' "sys.exit(0)"
}
