#!/usr/bin/env bats
# libmuster's averages, channels and forks, through srun.
# shellcheck disable=SC2016

load ../helpers

on_two_nodes() { passes "$1" spread -N2 -n"$1" "$PROGRAMS/api_cases" "$2"; }

@test "under srun, an average is right though its sum does not fit the type" {
  on_two_nodes 3 extreme-averages
}

@test "under srun, one rank's floating-point environment changes no result" {
  on_two_nodes 3 odd-environment
}

@test "under srun, a message does not reach the task's previous program" {
  passes 4 spread -N2 -n2 sh -ec '"$0" earlier-program; "$0" later-program' "$PROGRAMS/api_cases"
}

@test "under srun, a forked child's calls on its parent's handles fail, and affect no rank" {
  on_two_nodes 3 inherited-handles
}
