#!/usr/bin/env bats
# Ids from the real libnccl. tests/programs/nccl_live.c says how they are shown to be live.

load ../helpers

need_known_nccl() {
  "$PROGRAMS/nccl_live" known || skip "this needs NCCL 2.28, which \`./dev nccl\` gets"
}

@test "every id on the world is live" {
  need_known_nccl
  passes 7 spread -N4 -n7 "$PROGRAMS/nccl_live" world
}

@test "every id on a subgroup is live" {
  need_known_nccl
  passes 7 spread -N3 -n7 -m cyclic "$PROGRAMS/nccl_live" groups
}

@test "a second program in the same step gets live ids of its own" {
  need_known_nccl
  passes 4 msrun -N2 sh -ec "$PROGRAMS/nccl_live world; $PROGRAMS/nccl_live world"
}

@test "without NCCL, every rank gets rank 0's error" {
  error="rank 0: cannot load NCCL (/absent.so: cannot open shared object file: No such file or directory)"
  advice="link it, put it in LD_LIBRARY_PATH, or set MUSTER_NCCL_LIBRARY"
  MUSTER_NCCL_LIBRARY=/absent.so gives 0 "$(repeated 4 "$error; $advice" && repeated 4 ok)" \
    spread -N2 -n4 "$PROGRAMS/nccl_live" failure
}

@test "the example shares an id, exchanges addresses and sums a vector" {
  run -0 msrun -N4 "$PROGRAMS/wire_up"
  output=$(sed -E 's/ port [0-9]+$//' <<<"$output")
  expect_output "NCCL id: shared with 4 ranks
rank 0 listens at 10.77.1.2
rank 1 listens at 10.77.1.3
rank 2 listens at 10.77.1.4
rank 3 listens at 10.77.1.5
sum of [1, rank, rank^2]: [4, 6, 14]"
}
