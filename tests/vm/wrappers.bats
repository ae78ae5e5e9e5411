#!/usr/bin/env bats
# Crashes behind a shell, on Debian 12's kernel with its defaults and slurmd in a container: no exit
# codes and no breakpoints.
# shellcheck disable=SC2016

load ../cluster/faults
load ../mpi

YAMA=/proc/sys/kernel/yama/ptrace_scope

@test "an MPI rank's crash that a wrapper hides ends the step, while the others spin" {
  echo 0 >$YAMA
  for wrapper in '"$@" | cat' '"$@"; exec sleep 1000' '"$@"; "$1" world'; do
    # The agent is stopped until the shell has read the exit code.
    WAY=stuck run msrun -N2 -n3 -m plane=2 sh -c 'if [ $MUSTER_RANK = 2 ]; then
        agent=$(pgrep -x --ns $$ --nslist net muster-agent)
        (until [ -e up ]; do sleep 0.1; done; kill -STOP $agent; touch go
          while pgrep --ns $$ --nslist net -f "^$1 leave"; do sleep 0.1; done; kill -CONT $agent) >/dev/null &
      fi; '"$wrapper" sh "$PROGRAMS/mpi_cases.mpich" leave
    expect_first_named "muster: rank 2 on n2 ended without finalizing"
    expect_status 1
    rm up go
  done
  echo 1 >$YAMA
}
