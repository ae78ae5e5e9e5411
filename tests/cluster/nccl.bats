#!/usr/bin/env bats
# Ids from the real libnccl. tests/programs/nccl_live.c says how they are shown to be live.

load ../helpers

need_known_nccl() {
  "$PROGRAMS/nccl_live" known || skip "this needs NCCL 2.28, which \`./dev nccl\` gets"
}

@test "every NCCL id shared in the world has a live bootstrap root" {
  need_known_nccl
  passes 7 spread -N4 -n7 "$PROGRAMS/nccl_live" world
}

@test "every NCCL id shared in a subgroup has a live bootstrap root" {
  need_known_nccl
  passes 7 spread -N3 -n7 -m cyclic "$PROGRAMS/nccl_live" groups
}

@test "a second program in the same step gets live NCCL ids of its own" {
  need_known_nccl
  passes 4 msrun -N2 sh -ec "$PROGRAMS/nccl_live world; $PROGRAMS/nccl_live world"
}

@test "without NCCL, every rank gets rank 0's error" {
  error="rank 0: cannot load NCCL (/absent.so: cannot open shared object file: No such file or directory)"
  advice="link it, put it in LD_LIBRARY_PATH, or set MUSTER_NCCL_LIBRARY"
  MUSTER_NCCL_LIBRARY=/absent.so gives 0 "$(repeated 4 "$error; $advice" && repeated 4 ok)" \
    spread -N2 -n4 "$PROGRAMS/nccl_live" failure
}

@test "the wire_up example shares an NCCL id, exchanges addresses and sums a vector" {
  run -0 msrun -N4 "$PROGRAMS/wire_up"
  output=$(sed -E 's/ port [0-9]+$//' <<<"$output")
  expect_output "NCCL id: shared with 4 ranks
rank 0 listens at 10.77.1.2
rank 1 listens at 10.77.1.3
rank 2 listens at 10.77.1.4
rank 3 listens at 10.77.1.5
sum of [1, rank, rank^2]: [4, 6, 14]"
}

# A communicator needs a GPU, so a STAND-IN makes it. The ids and their roots are the real library's.
with_real_ids() {
  STAND_IN_REAL_NCCL=${MUSTER_NCCL_LIBRARY:-libnccl.so.2} spread "$@" | sed 's/ on GPU .,//'
}

@test "a communicator's several NCCL ids reach all ranks live and in order" {
  need_known_nccl
  MUSTER_NCCL_RANKS_PER_ID=3 gives 0 "$(for r in {0..6}; do echo "$r: $r/7 Scalable with ids from 0 3 5"; done)" \
    with_real_ids -N3 -n7 -m cyclic "$PROGRAMS/nccl_comm"
}

@test "several NCCL ids reach all ranks live and in order in subgroups that are numbered backwards" {
  need_known_nccl
  MUSTER_NCCL_RANKS_PER_ID=2 gives 0 "$(lines_of {"4: 0","2: 1","0: 2"}"/3 Scalable with ids from 4 0" \
    {"5: 0","3: 1","1: 2"}"/3 Scalable with ids from 5 1")" with_real_ids -N3 -n6 "$PROGRAMS/nccl_comm" halves
}

@test "with NCCL_COMM_ID set in nccl.conf, a communicator gets one id and muster warns once" {
  echo NCCL_COMM_ID=10.77.1.2:29000 >"$LAB/nccl.conf"
  NCCL_CONF_FILE=$LAB/nccl.conf MUSTER_NCCL_RANKS_PER_ID=1 gives 0 \
    "$(lines_of {"0: 0","1: 1"}"/2 Scalable with ids from 0" "muster: NCCL_COMM_ID=10.77.1.2:29000 gives every \
communicator the same id, and works only if that is a free port of its rank 0's host; unset it")" \
    with_real_ids -N2 -n2 "$PROGRAMS/nccl_comm"
}
