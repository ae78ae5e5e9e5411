#!/usr/bin/env bats
# The MPIs that Debian lacks, and PyTorch, in containers: the real Apptainer, and pyxis, which is a
# stand-in by default.
# shellcheck disable=SC2016

load ../helpers
load ../mpi
load ../containers

CLIENTS=$(realpath "$TESTS/../build")/clients
export OMP_NUM_THREADS=1 TIME_LIMIT=100

setup_file() {
  make_pyxis_images
  make_image "$LAB/sandbox"
}
teardown_file() { without_pyxis; }

setup() {
  enter_new_directory
  apptainer=("$CLIENTS/apptainer/bin/apptainer" --silent exec --bind "$(host_folders | paste -sd,)")
  train=("$CLIENTS/torch/bin/python" "$TESTS/clients/failing_ranks.py")
}

# Each container is a user namespace, between which MPI cannot copy directly under any launcher.
in_apptainer() {
  export MPIR_CVAR_CH4_CMA_ENABLE=0 UCX_TLS=tcp,self OMPI_MCA_btl_vader_single_copy_mechanism=none
  even_layout "${apptainer[@]}" "$LAB/sandbox" "$@"
}

@test "Apptainer: three MPIs run" { with_each in_apptainer mpich5 openmpi openmpi5; }

@test "Apptainer: PyTorch trains, and a failing rank is named, also with pids of its own" {
  gives 0 "$(repeated 2 finished)" msrun -N2 "${apptainer[@]}" "$LAB/sandbox" "${train[@]}" trains
  run msrun -N2 "${apptainer[@]}" --pid "$LAB/sandbox" "${train[@]}" killed 1
  expect_first_named "muster: rank 1 on n2 "
}

@test "Apptainer: muster doctor tries a container step" {
  PATH=$PATH:$CLIENTS/apptainer/bin run -0 as_user muster doctor --nodes 2
  expect_text "a container of apptainer passes \`muster check\` with 2 ranks on 2 nodes"
}

@test "pyxis: MPICH 5 and Open MPI 5 run in either order of the plugins" {
  for mpi in mpich5 openmpi5; do
    in_either_order pyxis_world --muster --container-remap-root "$PROGRAMS/mpi_cases.$mpi"
  done
}

# bats test_tags=long
@test "pyxis: under enroot's PyTorch hook a job trains with torch-store=on, and a failing rank is named" {
  with_pyxis after
  gives 0 "$(repeated 2 finished)" in_pyxis pytorch --muster=torch-store=on -N2 "${train[@]}" trains
  in_either_order run_and_fail
}

run_and_fail() {
  run -137 in_pyxis pytorch --mpi=muster -N2 "${train[@]}" killed 1
  expect_first_named "muster: rank 1 on n2 was killed by signal 9"
}

@test "a runtime that filters variables, as podman-hpc does, runs MPICH 5, Open MPI 5 and Intel MPI" {
  with_each with_only_pmi mpich5 intel
  with_each with_only_pmi_and_pmix openmpi5 intel
}
