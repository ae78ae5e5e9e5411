#!/usr/bin/env bats
# MPI programs under `muster run`. They are here because an MPI opens ports on every interface.

load ../helpers

@test "muster run starts MPICH and Open MPI programs without Slurm, on one node or several" {
  for mpi in mpich openmpi; do
    for nodes in 1 2; do
      run as_user muster run -n 4 --nodes $nodes "$PROGRAMS/mpi_hello.$mpi"
      expect_output "4 ranks on $nodes nodes; their numbers sum to 6"
    done
  done
}
