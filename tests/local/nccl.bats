#!/usr/bin/env bats
# muster_nccl_comm_init against a STAND-IN for NCCL and CUDA: see tests/programs/nccl_stand_in.c.
# shellcheck disable=SC2016

load local

comm=$PROGRAMS/nccl_comm
export CUDA_VISIBLE_DEVICES=0,1,2,3

# Each rank's GPU, in rank order.
gpus_of() { "$@" | sort -n | sed -E 's/.*GPU (.),.*/\1/' | paste -sd ' '; }

# Each different way in which the ranks called NCCL, and how many did.
calls_of() { "$@" | sed 's/.*, //' | sort | uniq -c | sed 's/^ *//'; }

@test "an NCCL communicator has the same ranks as its muster handle" {
  gives 0 "$(for r in 0 1 2; do echo "$r: $r/3 on GPU $r, Scalable with ids from 0"; done)" \
    mrun -n 3 "$comm"
  gives 0 "0: 0/1 on GPU 0, Scalable with ids from 0" bounded "$comm"
}

@test "tasks that see all of a node's GPUs take one each, round-robin if there are too few" {
  gives 0 "0 0 1 1 2" gpus_of mrun -n 5 -N 2 -m cyclic "$comm"
  gives 0 "0 0 1 1 2" gpus_of mrun -n 5 -N 2 -m cyclic env -u MUSTER_DEVICE "$comm"
  CUDA_VISIBLE_DEVICES=6,4 gives 0 "6 4 6" gpus_of mrun -n 3 "$comm"
}

@test "a task that sees only its own GPU, as under --gpus-per-task, uses that GPU" {
  gives 0 "5 6 7" gpus_of mrun -n 3 sh -c 'CUDA_VISIBLE_DEVICES=$((5 + MUSTER_RANK)) exec "$0"' "$comm"
}

@test "a task keeps its GPU in a subgroup" {
  gives 0 "$(lines_of {"0: 1/2 on GPU 0","2: 0/2 on GPU 2"}", Scalable with ids from 2" \
    {"1: 1/2 on GPU 1","3: 0/2 on GPU 3"}", Scalable with ids from 3")" \
    mrun -n 4 env -u MUSTER_DEVICE "$comm" halves
}

@test "the program's own choice of GPU overrides MUSTER_DEVICE, which overrides the local rank" {
  gives 0 "2 2" gpus_of mrun -n 2 env MUSTER_DEVICE=2 "$comm"
  gives 0 "3 3" gpus_of mrun -n 2 env MUSTER_DEVICE=2 "$comm" chosen
}

# bats test_tags=slow
@test "there is one NCCL id for each 128 ranks, made by the first rank of each block" {
  gives 0 "128 Scalable with ids from 0" calls_of mrun -n 128 -N 2 "$comm"
  gives 0 "129 Scalable with ids from 0 65" calls_of mrun -n 129 -N 2 "$comm"
}

@test "an NCCL without ncclCommInitRankScalable gets one id" {
  export MUSTER_NCCL_RANKS_PER_ID=1
  gives 0 "3 InitRank with ids from 0" calls_of mrun -n 3 "$comm.old"
  gives 0 "3 InitRankConfig with ids from 0" calls_of mrun -n 3 "$comm.old" non-blocking
}

@test "a non-blocking communicator no longer needs the thread that began its init" {
  STAND_IN_INIT=q. gives 0 "0 1" gpus_of mrun -n 2 "$comm" non-blocking
}

@test "a rank that cannot start NCCL's init is named, and no rank enters NCCL" {
  # only_rank_1 ASSIGNMENT: sets it on rank 1. The stand-in kills any rank that enters NCCL.
  only_rank_1() {
    STAND_IN_INIT=k mrun -n 3 -N 2 sh -c '[ "$MUSTER_RANK" != 1 ] || export "$1"; exec "$0" fence' "$comm" "$1"
  }
  gives 0 "$(repeated 3 "error 15: rank 1: no GPU is visible to this task; ask srun for one with --gpus-per-node or --gpus-per-task")" \
    only_rank_1 CUDA_VISIBLE_DEVICES=
  gives 0 "$(repeated 3 "error 1: rank 1: MUSTER_DEVICE is \"cuda:0\", not a GPU's number")" \
    only_rank_1 MUSTER_DEVICE=cuda:0
  gives 0 "$(repeated 3 'error 1: rank 1: MUSTER_NCCL_RANKS_PER_ID is "0", not a number from 1 up')" \
    only_rank_1 MUSTER_NCCL_RANKS_PER_ID=0
  gives 0 "error 1: rank 0: the ncclConfig_t was not set to NCCL_CONFIG_INITIALIZER" mrun "$comm" bad-config
}

@test "a rank that exits before the NCCL id exchange is named" {
  STAND_IN_INIT=k run -3 mrun -n 3 sh -c '[ "$MUSTER_RANK" != 2 ] || exit 3; exec "$0"' "$comm"
  expect_text "NCCL id exchange 1 cannot complete: rank 2 on"
}

@test "NCCL init succeeds when one rank is slow" {
  STAND_IN_INIT=.s. gives 0 "0 1 2" gpus_of mrun -n 3 "$comm" fence
}

@test "one rank's failure in NCCL init is an error on every rank, whether finished or stuck" {
  error="error 15: rank 1: NCCL init failed: system error: told to fail"
  export STAND_IN_INIT=hf.
  gives 0 "$(repeated 3 "$error" && echo aborted)" mrun -n 3 -N 2 "$comm" fence
  gives 0 "$(repeated 3 "$error" && repeated 3 aborted)" mrun -n 3 -N 2 "$comm" fence non-blocking
}

@test "a rank that dies in NCCL ends the step, and is named" {
  STAND_IN_INIT=hhk run -137 mrun -n 3 -N 2 "$comm"
  expect_text "rank 2 on"
  expect_text "was killed by signal 9"
}

@test "with on-failure=continue, a rank's death in NCCL gives the others an error and aborts a non-blocking init" {
  STAND_IN_INIT=hhk run mrun -n 3 -N 2 --muster on-failure=continue "$comm" non-blocking
  expect "two errors" test "$(grep -c '^error 8: .*rank 2 on .* was killed' <<<"$output")" = 2
  expect "two aborts" test "$(grep -c '^aborted$' <<<"$output")" = 2
}

@test "the timeout setting ends an NCCL init that never finishes" {
  STAND_IN_INIT=.h run -1 mrun -n 2 --muster timeout=2 "$comm"
  expect_text "muster: NCCL init has waited 2 s for"
  expect_no_text deadlock
}
