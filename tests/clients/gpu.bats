#!/usr/bin/env bats
# The GPU kit on its stand-ins, and the CUDA example with the real NCCL.
# shellcheck disable=SC2016

load ../helpers

gpus() { nvidia-smi --list-gpus 2>/dev/null | grep -c '^GPU'; }

# need_gpus COUNT
need_gpus() { (($(gpus) >= $1)) || skip "no GPU to run on: this needs $1"; }

right_sums() { for rank in $(seq 0 $(($1 - 1))); do echo "rank $rank of $1 has the right sums"; done; }

@test "stand-ins: a copy of the GPU kit passes without the installation that it was built from" {
  build=$TESTS/../build kit="$BATS_TEST_TMPDIR/a copy"
  cp -a "$build/gpu-kit" "$kit"
  (($(du -sm "$kit" | cut -f1) < 50))
  NVCC=$build/cuda/nvidia/cu13/bin/nvcc PYTHON=$build/clients/torch/bin/python PYTHONPATH=$build/nccl \
    run -0 unshare --mount sh -c 'mount -t tmpfs tmpfs "$PREFIX" && exec "$0" --stand-ins' "$kit/run"
  expect_text "STAND-INS"
  expect "the totals" grep -qE '^[1-9][0-9]* passed, 0 failed$' <<<"${lines[-1]}"
}

@test "nccl_sum: without a GPU, every rank reports the missing GPU" {
  run -1 spread -N2 -n2 env CUDA_VISIBLE_DEVICES= "$PROGRAMS/nccl_sum"
  expect "two errors" test "$(grep -c '^nccl_sum: rank 0: no GPU' <<<"$output")" = 2
}

@test "nccl_sum: one rank on one GPU gets the right sums" {
  need_gpus 1
  gives 0 "$(right_sums 1)" msrun -n1 "$PROGRAMS/nccl_sum"
}

@test "nccl_sum: four ranks with separate NCCL_HOSTIDs and two NCCL ids get the right sums on one GPU" {
  need_gpus 1
  export CUDA_VISIBLE_DEVICES=0 NCCL_NET=Socket NCCL_P2P_DISABLE=1 NCCL_SHM_DISABLE=1
  MUSTER_NCCL_RANKS_PER_ID=2 gives 0 "$(right_sums 4)" \
    spread -N2 -n4 sh -c 'NCCL_HOSTID=host$MUSTER_RANK exec "$0"' "$PROGRAMS/nccl_sum"
}

@test "nccl_sum: two ranks of one host on one GPU both get NCCL's Duplicate GPU error" {
  need_gpus 1
  run -1 msrun -N1 -n2 env CUDA_VISIBLE_DEVICES=0 "$PROGRAMS/nccl_sum"
  expect "two errors" test "$(grep -c '^nccl_sum: .*Duplicate GPU' <<<"$output")" = 2
}

@test "nccl_sum: two ranks get a GPU each, whether all GPUs are visible or only their own" {
  need_gpus 2
  gives 0 "$(right_sums 2)" msrun -N1 -n2 "$PROGRAMS/nccl_sum"
  gives 0 "$(right_sums 2)" \
    msrun -N1 -n2 sh -c 'CUDA_VISIBLE_DEVICES=$MUSTER_RANK exec "$0"' "$PROGRAMS/nccl_sum"
}
