# shellcheck shell=bash
# What every MPI's MPI_Comm_spawn must do. Each check takes a build of tests/programs/spawns.c.
# shellcheck disable=SC2154

# MPICH 5 needs the first two for dynamic processes under any launcher.
export MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=^ofi,uct,openib

# with_spawns CHECK MPI...
with_spawns() {
  local mpi
  for mpi in "${@:2}"; do
    echo "with $mpi:"
    rm -f go up.*
    "$1" "$PROGRAMS/spawns.$mpi"
  done
}

merges_and_reconnects() { gives 0 "5 processes" msrun -N2 "$1" reconnect; }

spawns_in_turn() { gives 0 "$(lines_of "4 processes" "grandchild: 2 processes")" msrun -n1 "$1" nested; }

spawns_without_slurm() { gives 0 "4 processes" as_user muster run "$1" plain; }

# n2 has the free CPUs.
spawns_several_programs() {
  mkdir -p other
  INHERITED=yes gives 0 "$(lines_of "4 processes" "app 0 on n1 in ${PWD##*/} with yes: [a b;\$HOME] ['\"*\\]" \
    "app 1 on n2 in other with yes: [--help] [x=y]"{,})" \
    as_user salloc --quiet -w n1,n2 --ntasks-per-node=2 srun --mpi=muster -N1 -n1 -w n1 "$1" multiple
}

# refuses PROGRAM REASON ARGUMENT...
refuses() {
  run -0 msrun -w n1 "$1" try "${@:3}"
  expect_text "muster: rank 0 on n1 cannot spawn: $2"
  expect_text refused
}

refuses_bad_requests() {
  refuses "$1" 'there is no program "missing" that it may run' missing 1
  refuses "$1" "it asks for 5000 processes, 0 are running, and the limit is 4096" true 5000
  refuses "$1" 'the job has no node "n2"' true 1 n2
}

names_a_failing_child() {
  run -139 msrun -w n1 "$1" crash
  expect_first_named "muster: rank 0 on n1 was killed by signal 11 (Segmentation fault) without finalizing (in step "
  expect_text ".1, spawned by rank 0 on n1 of step "
  run -1 msrun -w n1 "$1" try true 1
  expect_first_named "muster: rank 0 on n1 exited with code 0 before joining (in step "
}
