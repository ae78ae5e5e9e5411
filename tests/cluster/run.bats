#!/usr/bin/env bats
# MPI programs under `muster run`. They are here because an MPI opens ports on every interface.

load ../helpers

# hello MPI NODES
hello() {
  run as_user muster run -n 4 --nodes "$2" "$PROGRAMS/mpi_hello.$1"
  expect_output "4 ranks on $2 nodes; their numbers sum to 6"
}

@test "muster run starts MPICH and Open MPI programs without Slurm" {
  hello mpich 1
  hello mpich 2
  hello openmpi 1
}

# bats test_tags=before-openmpi6
@test "muster run starts Open MPI programs on several nodes" {
  hello openmpi 2
}
