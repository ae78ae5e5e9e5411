#!/usr/bin/env bats
# Steps under pyxis, which is a stand-in by default, and under a runtime that filters variables.
# shellcheck disable=SC2016

load faults
load ../mpi
load ../containers

setup_file() { make_pyxis_images; }
teardown_file() { without_pyxis; }

@test "pyxis: MPI programs run in either order of the plugins, by either flag, and mapped to root" {
  with_each in_pyxis_by_each_flag mpich openmpi
}

@test "pyxis: muster check passes, though the image lacks the daemons" {
  check() {
    run -0 in_pyxis plain --mpi=muster "${EVEN[@]}" sh -c '! test -e "$0" && exec "$1" check' \
      "$PREFIX/libexec/muster/muster-agent" "$PREFIX/bin/muster"
    expect_text "4 ranks on 2 nodes"
  }
  in_either_order check
}

@test "pyxis: muster's address wins over that of enroot's PyTorch hook, and the user's over both" {
  show=(sh -c 'echo $RANK $PMI_RANK $WORLD_SIZE $MASTER_ADDR')
  addresses() {
    gives 0 "$(printf '%s 4 10.77.1.2\n' "0 0" "1 1" "2 2" "3 3")" in_pyxis pytorch --mpi=muster "${EVEN[@]}" "${show[@]}"
    MASTER_ADDR=mine gives 0 "0 0 1 mine" in_pyxis pytorch --mpi=muster -w n1 "${show[@]}"
    MASTER_ADDR=mine gives 0 "0 0 1 n1" in_pyxis pytorch --muster=env=none -w n1 "${show[@]}"
    MASTER_ADDR=mine gives 0 "0 0 1 mine" in_pyxis pytorch --muster=env=none --container-env=MASTER_ADDR -w n1 "${show[@]}"
  }
  in_either_order addresses
}

@test "pyxis: a container with a network of its own starts" {
  in_either_order gives 0 "$(lines_of 0 1)" in_pyxis plain --mpi=muster --container-unshare=net -n2 printenv MUSTER_RANK
}

@test "pyxis: a node whose container cannot start is named" {
  nsenter --mount --target "$(<"$LAB/n1.pid")" cp "$LAB/plain.sqsh" /tmp/only-on-n1.sqsh
  ln -sf /tmp/only-on-n1.sqsh "$LAB/missing.sqsh"
  with_pyxis before
  run -1 in_pyxis missing --mpi=muster -w n1,n2 "$PREFIX/bin/muster" fence
  expect_text "muster: fence 1 cannot complete: the tasks on n2 failed to start"
  with_pyxis after
  run -1 in_pyxis missing --mpi=muster -w n1,n2 "$PREFIX/bin/muster" fence
  expect_text "muster: fence 1 cannot complete: rank 1 on n2 exited with code 1 before joining"
}

@test "pyxis: muster doctor tries a container step" {
  with_pyxis before
  run -0 as_user muster doctor --nodes 2
  expect_text "a pyxis container passes \`muster check\` with 2 ranks on 2 nodes"
  gives 0 "" find "$LAB/work" -maxdepth 1 -name '.muster-doctor*'
}

@test "a runtime that passes on only Slurm's, PMI's and PMIx's variables runs MPI and libmuster" {
  with_each with_only_pmi_and_pmix mpich openmpi
  gives 0 "hello from 3; 2 ranks on this node" msrun "${EVEN[@]}" "${ONLY[@]}" 'SLURM_|PMI_' "$PROGRAMS/neighbours"
}

@test "the SLURM_MPI_TYPE that muster sets for enroot does not reach a nested srun" {
  gives 0 "$(lines_of none 0)" as_user salloc --quiet --muster -n1 \
    srun sh -c 'echo $SLURM_MPI_TYPE; srun --overlap printenv MUSTER_RANK'
}
