#!/usr/bin/env bats
# Spawning, with MPICH 5, Open MPI 5 and mpi4py.

load ../helpers
load ../mpi
load ../spawn

setup() { enter_new_directory; }

@test "spawn: parents and children merge, disconnect and reconnect" {
  with_spawns merges_and_reconnects mpich5 openmpi4 openmpi5
}

@test "spawn: children spawn in turn, and muster run spawns too" {
  with_spawns spawns_in_turn mpich5 openmpi5
  with_spawns spawns_without_slurm mpich5
}

@test "spawn: several programs get their arguments, directory, host and environment" {
  with_spawns spawns_several_programs mpich5 openmpi5
}

@test "spawn: bad requests are refused, and a failing child is named" {
  with_spawns refuses_bad_requests mpich5
  with_spawns names_a_failing_child mpich5
}

@test "spawn: mpi4py's MPIPoolExecutor fills the job's CPUs" {
  for mpi in mpich5 openmpi5; do
    gives 0 "3 workers: 55" msrun -n1 -c4 "$TESTS/../build/clients/$mpi/bin/python" "$TESTS/clients/pool.py"
  done
}
