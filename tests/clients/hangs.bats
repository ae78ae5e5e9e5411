#!/usr/bin/env bats
# Stacks, watch=on and muster retry, with PyTorch, JAX and the MPIs that Debian lacks.
# shellcheck disable=SC2016,SC2094,SC2317

load ../cluster/faults
load ../mpi
load ../hangs

CLIENTS=$(realpath "$TESTS/../build")/clients
export CLIENTS OMP_NUM_THREADS=1 TIME_LIMIT=100
SCRIPT=$TESTS/clients/hangs.py
THREE=(-w "n1,n2" -n3 -m plane=2)

# watched CLIENT CASE
watched() { run -1 msrun --muster=watch=on,timeout=6,grace=0 "${THREE[@]}" "$CLIENTS/$1/bin/python" "$SCRIPT" "$2"; }

@test "MPICH 5 and Open MPI 5: a stuck rank is named" { with_hangs loader_is_named mpich5 openmpi5; }

@test "MPICH 5: a rank that is killed after MPI_Finalize is named, and rank 0 writes its results" {
  start_hangs "" "$PROGRAMS/hangs.mpich5" dies-after-finalize
  eventually grep -q "the step goes on" started.out
  touch go
  finish
  expect_first_named "muster: rank 2 on n2 was killed by signal 9 (Killed)"
  expect_text "results written"
  expect_status 137
}

@test "MPICH 5: after a rank's death, the step ends once a survivor enters MPI" {
  start_hangs "" "$PROGRAMS/hangs.mpich5" dies
  eventually grep -q "no other rank is inside MPI" started.out
  touch go
  finish
  expect_status 137
}

@test "MPICH 5: after a rank's death, the step ends if a survivor polls between sleeps" {
  TIME_LIMIT=30 run -137 msrun -N2 "$PROGRAMS/mpi_cases.mpich5" die
  expect_first_named "muster: rank 1 on n2 was killed by signal 9 (Killed)"
}

# is_named_with_its_line CASE STACK
is_named_with_its_line() {
  watched torch "$1"
  expect_first_named "muster: rank 2 on n2 is not with the rest: ranks 0-1 have waited 6 s in Gloo"
  expect_line "2 ranks \(0 on n1, 1 on n1\) +Gloo < all_reduce < main \(hangs.py:[0-9]+\)"
  expect_line "1 rank \(2 on n2\) +$2"
}

@test "PyTorch: a rank in its loader is named with its line" {
  is_named_with_its_line loader "next_batch \(hangs.py:14\) < main"
}

# bats test_tags=long
@test "PyTorch: a rank in another collective, or kept alive by a thread, is named with its line" {
  is_named_with_its_line other "Gloo < recv < main"
  is_named_with_its_line raises ".*Python's exit"
}

# bats test_tags=long
@test "JAX: a stuck rank is named" {
  watched jax jax-loader
  expect_first_named "muster: rank 2 on n2 is not with the rest: ranks 0-1 have waited 6 s in JAX"
}

@test "PyTorch: a healthy loop is not reported, and STACKS (10) in a row do not harm torchrun's workers" {
  TIME_LIMIT=3000 start msrun --muster=watch=on,warn=1.5,timeout=3 -w n1 "$CLIENTS/torch/bin/torchrun" --nproc-per-node=2 "$SCRIPT" healthy
  eventually have_files 2 up.
  eventually stacks_show '1 worker \(RANK=1 on n1\) +next_batch \(hangs.py:[0-9]+\) < main'
  expect_text "1 rank on 1 node, 2 different stacks"
  step=$(squeue --noheader --format=%A).0
  for _ in $(seq "${STACKS:-10}"); do muster stacks "$step" >/dev/null; done
  sleep 3
  touch go
  finish
  expect_no_text muster:
  expect_status 0
}

# bats test_tags=long
@test "retry: a PyTorch job that loses a rank and then a node ends with the weights of an unbroken run" {
  export EXAMPLE=$TESTS/../doc/examples/torch_checkpoint.py
  run -0 msrun -N2 "$CLIENTS/torch/bin/python" "$EXAMPLE"
  weights=${output##*weights}
  steps() {
    start as_user salloc --quiet --no-kill -N3 muster retry -- \
      srun --mpi=muster -N2 -n2 "$CLIENTS/torch/bin/python" "$TESTS/clients/interrupted.py" "$EXAMPLE"
    eventually test -e stuck
    ip netns pids n2 | xargs kill -KILL
    scontrol update NodeName=n2 State=DOWN Reason=test
    finish
    echo "$output"
    exit "$status"
  }
  run in_other_lab --nodes 3 --share "$CLIENTS" --share "$TESTS/../doc" --conf KillWait=1 steps
  expect_text "attempt 1 of 4 ended with code 137: rank 1 on n2 was killed by signal 9"
  expect_text "running it again, without n2, which"
  expect_text "from step 10: weights$weights"
  expect_status 0
}
