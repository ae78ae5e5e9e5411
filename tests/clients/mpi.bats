#!/usr/bin/env bats
# The MPI libraries of tools/clients.sh, unmodified, through srun. The checks are in tests/mpi.bash.
# shellcheck disable=SC2016,SC2317

load ../helpers
load ../mpi

CLIENTS=$TESTS/../build/clients

@test "MPI sees the right ranks and nodes in an even layout" {
  with_each even_layout mpich5 openmpi5 intel
}

@test "MPI sees the right ranks and nodes in an uneven layout" {
  with_each uneven_layout mpich5 openmpi5 intel
}

@test "MPI sees the right ranks and nodes in a cyclic layout" {
  with_each cyclic_layout mpich5 openmpi5 intel
}

@test "a heterogeneous step is one world, and MPI_APPNUM is the component" {
  with_each heterogeneous_step mpich5 openmpi5 intel
}

@test "the programs of a --multi-prog step are one MPI world" {
  with_each multi_prog mpich5 openmpi5 intel
}

@test "--export=NONE loses nothing that MPI needs" {
  with_each export_none mpich5 openmpi5 intel
}

@test "under MpiDefault=muster, each MPI forms one world in an uneven layout, twice in a task" {
  steps() {
    for mpi in mpich5 openmpi5 intel; do
      as_user srun --quiet -N2 -n4 --distribution=block sh -ec '"$0" world; "$0" world' "$PROGRAMS/mpi_cases.$mpi"
    done
  }
  prints "$(repeated 6 "size 4, nodes [0 1 2] [3], sum 6")" \
    in_other_lab --share "$CLIENTS" --conf MpiDefault=muster steps
}

@test "muster serves MPI when srun has both --muster and --mpi=pmi2" {
  with_each wins_over_pmi2 mpich5 openmpi5 intel
}

@test "muster serves MPI when srun has both --muster and --mpi=pmix" {
  with_each wins_over_pmix mpich5 openmpi5 intel
}

# Intel MPI shuts PMI_FD down as it finalizes, so it needs muster exec.
@test "two MPI programs run in turn in one task" {
  with_each twice_in_one_task mpich5 openmpi5
}

@test "two MPI programs run in turn through muster exec" {
  with_each twice_through_exec mpich5 openmpi5 intel
}

@test "an MPI name published on one node is found on another, until it is unpublished" {
  with_each names_across_nodes mpich5 openmpi5 intel
}

@test "MPI_Comm_spawn returns an error, and the program goes on" {
  with_each spawn_fails mpich5 openmpi5 intel
}

@test "srun exits with the code given to MPI_Abort" {
  with_each abort_code mpich5 openmpi5 intel
}

@test "an MPI sessions program makes communicators of the world and of a subset" {
  with_each sessions mpich5 intel
}

# A libpmix 5 client cannot read a libpmix 4.2.2 server's answer to PMIx_Group_construct, which
# Open MPI's sessions need. So this cluster has Open MPI 5's libpmix in place of Debian's.
@test "an Open MPI sessions program makes its communicators when the nodes have libpmix 5" {
  steps() { msrun -N2 --ntasks-per-node=2 "$PROGRAMS/mpi_cases.openmpi5" sessions; }
  prints "$SESSIONS_RESULT" unshare --mount bash -ec "$(declare -f)"'
    mount --bind "$1/openmpi5/lib" "$(pkg-config --variable=libdir pmix)"
    in_other_lab --share "$1" steps' bash "$CLIENTS"
}

@test "Open MPI connects and accepts within the step" {
  with_each connect_and_accept openmpi5
}

@test "Open MPI fetches addresses on demand" {
  with_each direct_modex openmpi5
}

@test "MPI tasks in containers need no file or process of the host" {
  with_each in_containers mpich5 openmpi5 intel
}

# with_mpi4py CLIENT
with_mpi4py() {
  local layout
  for layout in even_layout uneven_layout cyclic_layout; do
    $layout "$CLIENTS/$1/bin/python" "$TESTS/clients/mpi_world.py"
  done
}

@test "mpi4py over MPICH sees the right ranks and nodes in every layout" {
  with_mpi4py mpich5
}

@test "mpi4py over Open MPI sees the right ranks and nodes in every layout" {
  with_mpi4py openmpi5
}
