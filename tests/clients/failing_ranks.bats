#!/usr/bin/env bats
# PyTorch and JAX ranks that fail are named, in scripts that know nothing of muster.
# shellcheck disable=SC2016

load ../helpers
load ../mpi

CLIENTS=$TESTS/../build/clients
SCRIPT=$TESTS/clients/failing_ranks.py
export OMP_NUM_THREADS=1 TIME_LIMIT=100

setup() { enter_new_directory; }

# torch SETTINGS ARGUMENT...: three ranks, of which rank 2 is on n2.
torch() { run msrun --muster="$1" -N2 -n3 -m plane=2 "$CLIENTS/torch/bin/python" "$SCRIPT" "${@:2}"; }

@test "PyTorch: a rank that raises before init_process_group is named, even rank 0" {
  torch "" raises_before_init
  expect_first_named "init_process_group cannot complete: rank 2 on n2 exited with code 1 before joining"
  torch "" raises_before_init 0
  expect_first_named "init_process_group cannot complete: rank 0 on n1 exited with code 1 before joining"
  expect_status 1
}

@test "PyTorch: rank 0 that raises before init_process_group is named, though its agent has ended" {
  run -1 msrun -N2 sh -c '"$@" | cat; echo done' - "$CLIENTS/torch/bin/python" "$SCRIPT" raises_before_init 0
  expect_first_named "init_process_group cannot complete: rank 0 on n1 exited with code 0 before joining; 1 rank was waiting"
}

# bats test_tags=long
@test "torchrun and JAX: rank 0 that fails before it has started its server is named" {
  run -3 msrun -N2 sh -c '[ $SLURM_PROCID = 1 ] || exit 3; exec "$@"' - "$CLIENTS/torch/bin/torchrun" "$SCRIPT" trains
  expect_first_named "init_process_group cannot complete: rank 0 on n1 exited with code 3 before joining"
  run -1 msrun --muster=grace=1 -N2 "$CLIENTS/jax/bin/python" "$SCRIPT" jax_raises_before_init 0
  expect_first_named "jax.distributed.initialize cannot complete: rank 0 on n1 exited with code 1 before joining"
}

@test "PyTorch: a task is not taken to wait for rank 0 because another process is refused at its port" {
  run -3 msrun -N2 "$CLIENTS/torch/bin/python" "$SCRIPT" is_independent
  expect_no_text muster:
  expect_text finished
}

# bats test_tags=long
@test "PyTorch: if task 0 exits with 0, another task of its node may start the server, however late" {
  run -0 msrun -N2 -n3 -m plane=2 "$CLIENTS/torch/bin/python" "$SCRIPT" without_task_0
  expect_no_text muster:
  gives 0 2 grep -c finished <<<"$output"
}

@test "PyTorch: a rank that is killed while the others block is named, also under torchrun" {
  torch "" killed
  expect_first_named "muster: rank 2 on n2 was killed by signal 9"
  expect_status 137
  run -1 msrun -N2 "$CLIENTS/torch/bin/torchrun" "$SCRIPT" killed 1
  expect_first_named "muster: rank 1 on n2 exited with code 1"
}

# The other torchrun would wait for five minutes, and acts on no SIGTERM meanwhile.
@test "torchrun: a worker that fails after the others have finished ends the step" {
  run -1 msrun --muster=grace=1 -N2 sh -c '"$@" | cat; echo done' - "$CLIENTS/torch/bin/torchrun" "$SCRIPT" fails_last 1
  expect_first_named "muster: rank 1 on n2 exited with code 1"
  expect_text "rank 0 has waited 2 s in Gloo"
}

@test "PyTorch: a rank that exits early with 0 is named, and not the ranks that then fail" {
  for store in off on; do
    torch torch-store=$store exits_early
    expect_first_named "muster: rank 2 on n2 exited with code 0 before the other ranks"
    expect_status 1
  done
}

# bats test_tags=long
@test "PyTorch: if one of two ranks exits early with 0 and the other then fails, both are named" {
  run -0 msrun -N2 sh -c '"$@" | cat; echo done' - "$CLIENTS/torch/bin/python" "$SCRIPT" exits_early 1
  expect_first_named "muster: rank 0 on n1 exited with code 1; rank 1 had left earlier"
}

# bats test_tags=long
@test "PyTorch: a rank that exits early with 0 ends the step once the others are blocked" {
  run -1 msrun -N2 -n3 -m plane=2 sh -c '"$@" | cat; echo done' - "$CLIENTS/torch/bin/python" "$SCRIPT" leaves_them_blocked
  expect_first_named "muster: rank 2 on n2 exited with code 0 before the other ranks; ranks 0-1 have waited 30 s in Gloo"
}

@test "PyTorch: a rank that exits after its victims is named, and its traceback is printed" {
  for store in off on; do
    torch torch-store=$store slow_finally
    expect_first_named "muster: rank 2 on n2 exited with code 1"
    expect_text "RuntimeError: on purpose"
  done
}

# bats test_tags=long
@test "PyTorch: a rank that raises as soon as it has joined is named, and not its node's other rank" {
  for rank in 2 3; do
    # If all ranks fail before the verdict, the step has its shells' exit code.
    run msrun -N2 --ntasks-per-node=2 sh -c '"$@" | cat; echo done' - "$CLIENTS/torch/bin/python" "$SCRIPT" raises_at_once $rank
    expect_first_named "muster: rank $rank on n2 exited with code 1"
    expect "status 0 or 1" test "$status" -le 1
  done
}

@test "stand-in: a rank that connects and leaves between two observations is named before its victims" {
  for way in close reset; do
    run -3 msrun -N2 -n3 -m plane=2 python3 "$TESTS/clients/brief_rank.py" $way
    expect_first_named "muster: rank 2 on n2 exited with code 3"
  done
}

@test "stand-in: ranks of one node that leave between two observations are a tie, before their victims" {
  run -3 msrun -N2 --ntasks-per-node=2 python3 "$TESTS/clients/brief_rank.py"
  expect_first_named "muster: rank 3 on n2 exited with code 3; rank 2 failed at the same time; ranks 0-1 failed after it"
}

@test "PyTorch: a rank that is late for init_process_group is named" {
  torch timeout=6 late
  expect_first_named "init_process_group has waited 6 s for 1 of 3 ranks: 2 on n2 (never joined)"
}

# bats test_tags=long
@test "PyTorch: rank 0 that is late for init_process_group is named" {
  torch timeout=4 late 0
  expect_first_named "init_process_group has waited 4 s for 1 of 3 ranks: 0 on n1 (never joined)"
}

# bats test_tags=long
@test "PyTorch: rank 0 may go on alone, and a task outside the world may fail" {
  torch "" saves
  expect_no_text muster:
  expect_status 0
  torch "" outside_the_world
  expect_no_text muster:
  expect "two ranks to finish" test "$(grep -c ^finished <<<"$output")" -eq 2
}

@test "JAX: a rank that dies is named" {
  run -3 msrun --muster=grace=0 -N2 "$CLIENTS/jax/bin/python" "$SCRIPT" jax_dies 1
  expect_first_named "rank 1 on n2 exited with code 3"
}

# JAX catches SIGTERM, which ends the shell.
@test "JAX: a rank that raises is named, though its process lives on, and nothing is left" {
  run -1 msrun --muster=grace=1 -N2 sh -c '"$@" | cat; echo done' - "$CLIENTS/jax/bin/python" "$SCRIPT" jax_raises 1
  expect_first_named "muster: rank 1 on n2 raised an exception; 1 rank was still running"
  expect_text "RuntimeError: on purpose"
  expect_no_text "Timed out waiting for job step"
  run -1 pgrep -f "$SCRIPT jax_raises"
}

# bats test_tags=long
@test "JAX: a rank that calls sys.exit early ends the step once the others are blocked" {
  run -1 msrun --muster=grace=1 -N2 sh -c '"$@" | cat; echo done' - "$CLIENTS/jax/bin/python" "$SCRIPT" jax_exits 1
  expect_first_named "muster: rank 1 on n2 ended its script before the other ranks; rank 0 has waited 30 s in JAX"
}

@test "JAX: a rank that has ended its script may wait for one that saves" {
  run -0 msrun -N2 "$CLIENTS/jax/bin/python" "$SCRIPT" jax_saves
  expect_no_text muster:
  gives 0 2 grep -c finished <<<"$output"
}

@test "torch-store: a script that starts a store of its own is told that the setting is ignored" {
  echo 'import os; os.environ["MASTER_PORT"] = "1234"; print(os.environ.get("TORCHELASTIC_USE_AGENT_STORE"))' >own.py
  gives 0 "$(lines_of None "muster: torch-store=on is ignored, because the script starts a store at an address of its own")" \
    msrun --muster=torch-store=on -n1 python3 own.py
  run -0 msrun --muster=torch-store=on,warn=1 -n1 sleep 2
  expect_text "no rank has used the store of torch-store=on"
}
