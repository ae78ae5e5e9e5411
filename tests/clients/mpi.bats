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

# bats test_tags=long
@test "muster serves MPI when srun has both --muster and --mpi=pmi2" {
  with_each wins_over_pmi2 mpich5 openmpi5 intel
}

# bats test_tags=long
@test "muster serves MPI when srun has both --muster and --mpi=pmix" {
  with_each wins_over_pmix mpich5 openmpi5 intel
}

# Intel MPI shuts PMI_FD down as it finalizes, so it needs muster exec.
@test "two MPI programs run in turn in one task" {
  with_each twice_in_one_task mpich5 openmpi5
}

# bats test_tags=long
@test "two MPI programs run in turn through muster exec" {
  with_each twice_through_exec mpich5 openmpi5 intel
}

@test "an MPI name published on one node is found on another, until it is unpublished" {
  with_each names_across_nodes mpich5 openmpi5 intel
}

@test "srun exits with the code given to MPI_Abort" {
  with_each abort_code mpich5 openmpi5 intel
}

@test "an MPI sessions program makes communicators of the world and of a subset" {
  with_each sessions mpich5 openmpi5 intel
}

@test "under ULFM, a rank that waits for a dead worker gets an error, and the survivors finalize" {
  for layout in "-N1 --ntasks-per-node=4" "-N2 --ntasks-per-node=2" "-N4 --ntasks-per-node=1"; do
    # shellcheck disable=SC2086
    OMPI_MCA_mpi_ft_enable=1 run --separate-stderr msrun --muster=on-failure=continue $layout \
      "$PROGRAMS/mpi_cases.openmpi5" ulfm
    expect_status 137
    expect_sorted "$(lines_of "the worker has failed" "3 survivors, sum 3" finalized{,,})"
    # shellcheck disable=SC2154
    expect "no failed fence" lacks "$stderr" "cannot complete"
  done
}

@test "Open MPI 4.1 with its built-in libpmix 3.2 starts, names ports, connects and aborts" {
  for check in uneven_layout cyclic_layout heterogeneous_step direct_modex names_across_nodes \
    connect_and_accept abort_code; do
    with_each $check openmpi4
  done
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

# bats test_tags=long
@test "mpi4py over Open MPI sees the right ranks and nodes in every layout" {
  with_mpi4py openmpi5
}

# bats test_tags=long
@test "an MPI program runs again in its task after it was killed" {
  enter_new_directory
  with_each again_after_a_crash mpich5 openmpi5 intel
}

# bats test_tags=long
@test "in a step of one task, each MPI program is a world of one, and an abort ends only its own" {
  with_each worlds_of_one mpich5 openmpi5 intel
  with_each world_of_one_on_a_terminal mpich5 openmpi5 intel
}

@test "a rank's child that also calls MPI_Init is refused, and the rank goes on" {
  with_each child_is_refused mpich5 openmpi5 intel
}

@test "Open MPI starts with a TMPDIR that the node lacks, and as root of a user namespace" {
  with_each without_tmpdir openmpi5
  with_each as_mapped_root openmpi5
}

# bats test_tags=long
@test "Open MPI leaves no file after a clean end, a rank's death, an abort or SIGKILL for the step" {
  enter_new_directory
  with_each leaves_nothing openmpi5
}

@test "Open MPI's accept and connect between two steps fail at once, with muster's reason" {
  enter_new_directory
  with_each connection_between_steps_fails openmpi5
}

@test "MPICH 5 and Open MPI 5 load the node's topology from muster, and scan no PCI bus themselves" {
  for mpi in mpich5 openmpi5; do
    HWLOC_COMPONENTS_VERBOSE=1 run -0 msrun "${EVEN[@]}" "$PROGRAMS/mpi_init.$mpi"
    expect "XML for each rank" test "$(grep -c 'enabled discovery components: xml' <<<"$output")" -ge 4
    expect_no_text "enabled discovery components: linux"
  done
}

@test "a rank's crash is named, and not the peers that fail on losing it" {
  with_each crash_is_named mpich5 openmpi5 intel
  with_each crash_is_named_under_kill_on_bad_exit mpich5 openmpi5
}

@test "a rank that exits before MPI_Init is named, even if its neighbours spin before any fence" {
  with_each exit_before_init_is_named mpich5 openmpi5 intel
}
