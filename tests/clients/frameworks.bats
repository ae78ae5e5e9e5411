#!/usr/bin/env bats
# The examples of doc/frameworks.md, with the unmodified frameworks of tools/clients.sh.
# shellcheck disable=SC2016,SC2317

load ../helpers

export CLIENTS=$TESTS/../build/clients EXAMPLES=$TESTS/../doc/examples TIME_LIMIT=200
export OMP_NUM_THREADS=1
# Unbuffered, Python writes a line and its newline separately, so ranks' lines can interleave.
unset PYTHONUNBUFFERED

setup() { cd "$(as_user mktemp -d -p "$LAB/work")" || return; }

# reports LINES COMMAND...: COMMAND succeeds, and its "rank N of M" lines are exactly LINES.
reports() {
  local wanted=$1
  shift
  run "$@"
  expect_status 0
  expect "these lines: $wanted" test "$(grep -oE 'rank [0-9]+ of [0-9]+: .*' <<<"$output" | sort)" = "$wanted"
}

@test "PyTorch: DDP and new_group work when rank 0 is not on the first node" {
  export SLURM_HOSTFILE=$PWD/hostfile
  lines_of n2 n1 n1 >"$SLURM_HOSTFILE"
  reports "$(printf 'rank %s of 3: weight 3.00, group sum %s\n' 0 2 1 1 2 2)" \
    msrun -n3 -m arbitrary "$CLIENTS/torch/bin/python" "$EXAMPLES/torch_ddp.py"
}

@test "PyTorch: Gloo works where host names resolve to 127.0.1.1, beside a docker0" {
  steps() {
    for node in n1 n2; do add_dead_end "$node" docker0 172.17.0.1/16; done
    resolve_own_names_to_loopback n1 n2
    msrun -N2 "$CLIENTS/torch/bin/python" "$EXAMPLES/torch_ddp.py"
  }
  reports "$(lines_of "rank 0 of 2: weight 3.00, group sum 0" "rank 1 of 2: weight 3.00, group sum 1")" \
    in_other_lab --share "$CLIENTS" --share "$EXAMPLES" steps
}

@test "PyTorch: a bare torchrun in each task makes one world, even beside an unused --standalone" {
  for unused in "" --standalone; do
    reports "$(lines_of "rank 0 of 2: weight 3.00, group sum 0" "rank 1 of 2: weight 3.00, group sum 1")" \
      msrun -N2 env UNUSED=$unused "$CLIENTS/torch/bin/torchrun" "$EXAMPLES/torch_ddp.py"
  done
}

ALONE="rank 0 of 1: weight 3.00, group sum 0"

@test "PyTorch: a plain init_process_group works in a single task" {
  reports "$ALONE" msrun -n1 "$CLIENTS/torch/bin/python" "$EXAMPLES/torch_ddp.py"
}

# bats test_tags=long
@test "PyTorch: torchrun --standalone makes a world in each task, also where a variable holds the option" {
  reports "$(repeated 2 "$ALONE")" msrun -N2 "$CLIENTS/torch/bin/torchrun" --standalone "$EXAMPLES/torch_ddp.py"
  reports "$(repeated 2 "$ALONE")" msrun -N2 sh -c \
    'options=--standalone; $CLIENTS/torch/bin/torchrun $options $EXAMPLES/torch_ddp.py'
}

# bats test_tags=long
@test "PyTorch: torchrun --standalone makes a world in each task, also where an imported module sets the option" {
  cd "$(as_user mktemp -d -p "$LAB/work")"
  echo 'from torch.distributed.run import main; import sys; main(["--standalone", sys.argv[1]])' >hidden.py
  reports "$(repeated 2 "$ALONE")" msrun -N2 "$CLIENTS/torch/bin/python" -m hidden "$EXAMPLES/torch_ddp.py"
}

# bats test_tags=long
@test "PyTorch: one srun for each node, each with its own torchrun, makes one world" {
  reports "$(lines_of "rank 0 of 2: weight 3.00, group sum 0" "rank 1 of 2: weight 3.00, group sum 1")" \
    as_user salloc --quiet -w n1,n2 sh -c 'for i in 0 1; do
      srun --mpi=muster -N1 -n1 -w n$((i + 1)) $CLIENTS/torch/bin/torchrun --nnodes=2 --node-rank=$i \
        --master-addr=n1 $EXAMPLES/torch_ddp.py &
    done; wait'
}

@test "accelerate and webdataset: under MpiDefault=muster, a sweep's tasks stay independent" {
  steps() {
    as_user srun --quiet -N2 "$CLIENTS/torch/bin/python" "$TESTS/clients/independent_run.py"
  }
  # A weight is 1 - (1 - 2 lr)^3.
  reports "$(lines_of "rank 0 of 1: weight 0.488, 4 samples" "rank 1 of 1: weight 0.784, 4 samples")" \
    in_other_lab --share "$CLIENTS" --conf MpiDefault=muster steps
}

@test "Lightning: a Trainer trains across two nodes" {
  reports "$(lines_of "rank "{0,1}" of 2: weight 3.00")" \
    msrun -N2 --ntasks-per-node=1 "$CLIENTS/torch/bin/python" "$EXAMPLES/lightning_fit.py"
}

# bats test_tags=long
@test "Lightning: a Trainer trains under muster run" {
  reports "$(lines_of "rank "{0,1}" of 2: weight 3.00")" \
    as_user muster run -n 2 "$CLIENTS/torch/bin/python" "$EXAMPLES/lightning_fit.py"
}

# bats test_tags=long
@test "Lightning: a single task spawns its own workers" {
  reports "$(lines_of "rank "{0,1}" of 2: weight 3.00")" \
    as_user muster run -n 1 env LOCAL_WORLD_SIZE=2 "$CLIENTS/torch/bin/python" "$EXAMPLES/lightning_fit.py"
}

@test "JAX: a sum across nodes works when http_proxy is set and no_proxy lists only the nodes' names" {
  http_proxy=http://127.0.0.1:9 no_proxy=n1,n2,n3,n4 reports "$(lines_of "rank "{0,1,2}" of 3: sum 6")" \
    spread -N2 -n3 "$CLIENTS/jax/bin/python" "$EXAMPLES/jax_sum.py"
}

@test "Paddle: DataParallel trains across two nodes" {
  reports "$(lines_of "rank "{0,1}" of 2: weight 3.00")" \
    msrun --muster=env=paddle -N2 "$CLIENTS/paddle/bin/python" "$EXAMPLES/paddle_dp.py"
}
