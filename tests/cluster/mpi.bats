#!/usr/bin/env bats
# Debian's MPICH and Open MPI, unmodified, through srun. The checks are in tests/mpi.bash.
# shellcheck disable=SC2016

load ../helpers
load ../mpi

@test "MPI sees the right ranks and nodes in an even layout" {
  with_each even_layout mpich openmpi
}

@test "MPI sees the right ranks and nodes in an uneven layout" {
  with_each uneven_layout mpich openmpi
}

@test "MPI sees the right ranks and nodes in a cyclic layout" {
  with_each cyclic_layout mpich openmpi
}

@test "a heterogeneous step is one world, and MPI_APPNUM is the component" {
  with_each heterogeneous_step mpich openmpi
}

@test "the programs of a --multi-prog step are one MPI world" {
  with_each multi_prog mpich openmpi
}

@test "--export=NONE loses nothing that MPI needs" {
  with_each export_none mpich openmpi
}

@test "muster serves MPI when srun has both --muster and --mpi=pmi2" {
  with_each wins_over_pmi2 mpich openmpi
}

# bats test_tags=stock-pmix
@test "muster serves MPI when srun has both --muster and --mpi=pmix" {
  with_each wins_over_pmix mpich openmpi
}

# MPICH 4.0.2 shuts PMI_FD down as it finalizes, so it needs muster exec.
@test "two MPI programs run in turn in one task" {
  with_each twice_in_one_task openmpi
}

@test "two MPI programs run in turn through muster exec" {
  with_each twice_through_exec mpich openmpi
}

@test "an MPI name published on one node is found on another, until it is unpublished" {
  with_each names_across_nodes mpich openmpi
}

@test "srun exits with the code given to MPI_Abort" {
  with_each abort_code mpich openmpi
}

# Open MPI 4.1 has no sessions.
@test "an MPI sessions program makes communicators of the world and of a subset" {
  with_each sessions mpich
}

@test "Open MPI connects and accepts within the step" {
  with_each connect_and_accept openmpi
}

@test "Open MPI fetches addresses on demand" {
  with_each direct_modex openmpi
}

@test "MPI tasks in containers need no file or process of the host" {
  with_each in_containers mpich openmpi
}

@test "an MPI program runs again in its task after it was killed" {
  enter_new_directory
  with_each again_after_a_crash mpich openmpi
}

@test "in a step of one task, each MPI program is a world of one, and an abort ends only its own" {
  with_each worlds_of_one mpich openmpi
  with_each world_of_one_on_a_terminal mpich openmpi
}

@test "in a step of one task, MPICH starts in a network namespace of its own" {
  alone="size 1, nodes [0], sum 0"
  gives 0 "$alone" msrun -n1 unshare -rn sh -c 'ip link set lo up; exec "$0" world' "$PROGRAMS/mpi_cases.mpich"
  # Here muster cannot tell from the command.
  HIDDEN="unshare -rn" gives 0 "$alone" msrun --muster=pmi=fd -n1 \
    sh -c '$HIDDEN sh -c "ip link set lo up; exec $0 world"' "$PROGRAMS/mpi_cases.mpich"
}

@test "a rank's child that also calls MPI_Init is refused, and the rank goes on" {
  with_each child_is_refused mpich openmpi
}

@test "Open MPI starts with a TMPDIR that the node lacks, and as root of a user namespace" {
  with_each without_tmpdir openmpi
  with_each as_mapped_root openmpi
}

@test "Open MPI leaves no file after a clean end, a rank's death, an abort or SIGKILL for the step" {
  enter_new_directory
  with_each leaves_nothing openmpi
}

@test "Open MPI's accept and connect between two steps fail at once, with muster's reason" {
  enter_new_directory
  with_each connection_between_steps_fails openmpi
}

@test "an OpenSHMEM program runs" {
  run --separate-stderr msrun "${EVEN[@]}" "$PROGRAMS/shmem_sum"
  expect_output "4 PEs, sum 6"
}

@test "mpirun and mpiexec that are typed into a one-task shell start worlds of their own" {
  typed=$(lines_of "mpiexec.mpich -launcher fork -n 2 $PROGRAMS/mpi_cases.mpich world </dev/null" \
    "mpirun.openmpi --oversubscribe -n 3 $PROGRAMS/mpi_cases.openmpi world </dev/null; exit")
  run -0 on_terminal "$typed"$'\n' srun --quiet --mpi=muster -n1 --pty bash --norc
  expect_text "size 2, nodes [0 1], sum 1"
  expect_text "size 3, nodes [0 1 2], sum 3"
}

@test "LAMMPS gives the same energy as under mpirun" {
  cat >melt.in <<'INPUT'
lattice fcc 0.8442
region box block 0 6 0 6 0 6
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 3.0 87287 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
fix 1 all nve
run 20
print "energy $(etotal:%.9f)"
INPUT
  export OMPI_MCA_mpi_yield_when_idle=1
  run -0 as_user mpirun.openmpi --oversubscribe -n 4 lmp -log none -in melt.in
  energy=$(grep '^energy -' <<<"$output")
  run -0 msrun "${EVEN[@]}" lmp -log none -in melt.in
  expect_text "$energy"
  expect_text "with 4 MPI tasks"
}
