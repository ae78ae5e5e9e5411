#!/usr/bin/env bats
# For `lab --on-host`, where slurmstepd can reach the process connector, on Debian 12's kernel.
# shellcheck disable=SC2016
# bats file_tags=on-host

load ../cluster/faults
load ../mpi

# Yama is on, so no stack can show that the other rank is stuck: only the exit code can end the step.
@test "an MPI rank's crash is named with its signal, whatever wraps it" {
  local wrapper agent program
  for wrapper in '"$@" | cat' '"$@"; echo done' '("$@"; true) | cat; exec sleep 1000' '"$@"; "$1" world'; do
    start msrun -n2 sh -c "$wrapper" sh "$PROGRAMS/mpi_cases.mpich" linger
    eventually grep -q ^size started.out
    # The agent is stopped until the shell has read the exit code.
    agent=$(pgrep -x muster-agent)
    program=$(pgrep -n ^mpi_cases)
    kill -STOP "$agent"
    kill -KILL "$program"
    eventually test ! -e "/proc/$program"
    kill -CONT "$agent"
    finish
    expect_first_named " on n1 was killed by signal 9 (Killed) without finalizing"
    expect_status 137
  done
}

@test "the step's subscription is gone with the step" {
  subscribers() { awk '$2 == 11 && $4 != "00000000"' /proc/net/netlink | wc -l; }
  run -0 msrun bash -c "$(declare -f subscribers); subscribers"
  expect_output 1
  eventually no_agent_is_left
  gives 0 0 subscribers
}
