#!/usr/bin/env bats
# The Python package, from its wheel, and the PyTorch store that it shares with torch-store=on.
# shellcheck disable=SC2016

load ../helpers

export CLIENTS=$TESTS/../build/clients TIME_LIMIT=200 OMP_NUM_THREADS=1
export PYTHONPATH=$CLIENTS/package PYTHON=$CLIENTS/torch/bin/python
export CASES=$TESTS/clients/python_cases.py TORCH_CASES=$TESTS/clients/torch_cases.py

# Joins the store without the slow `import torch`, for tests that do not need PyTorch's client.
JOIN='import os
from muster._store_connection import *
connection = Connection(int(os.environ["MUSTER_TORCH_STORE_PORT"]), int(os.environ["RANK"]))
connection.call(Op.ADD + pack_blob(b"init/") + pack_number(1)).read_number()'

setup() { cd "$(as_user mktemp -d -p "$LAB/work")" || return; }

# all_ok COUNT COMMAND...: like `passes`, but ignores PyTorch's log lines.
all_ok() {
  run "${@:2}"
  expect_status 0
  expect_no_text muster:
  expect "$1 times ok" test "$(grep -cx ok <<<"$output")" -eq "$1"
}

@test "Python: keys, collectives, subgroups and channels give the right results" {
  passes 3 spread -N2 -n3 "$PYTHON" "$CASES" api
}

@test "Python: nccl_unique_id gives all ranks the same new id" {
  passes 2 msrun -N2 "$PYTHON" "$CASES" nccl
}

@test "Python: Ctrl-C interrupts a wait, and another signal does not" {
  passes 2 msrun -N2 "$PYTHON" "$CASES" interrupt
}

@test "Python: a rank that ends with a traceback ends the step" {
  run -1 msrun -N2 "$PYTHON" "$CASES" crash
  expect_text "muster: rank 1 on n2 exited with code 1 without finalizing"
}

@test "Python: sys.exit with an error code inside a with block ends the step" {
  run -3 msrun -N2 "$PYTHON" "$CASES" exit_in_with
  expect_text "muster: rank 1 on n2 exited with code 3 without finalizing"
}

@test "Python: a script that exits with 0 finalizes its groups, and one that exits with 3 ends the step" {
  script='import weakref, sys, signal; weakref.finalize(sys, int); import muster
world = muster.init()
world.fence()
sys.exit(int(sys.argv[1])) if world.rank == 1 or sys.argv[1] == "0" else signal.pause()'
  run -0 msrun -N2 --muster=debug=on "$PYTHON" -c "$script" 0
  expect_text "rank 1 has finalized libmuster"
  run -3 msrun -N2 "$PYTHON" -c "$script" 3
  expect_text "muster: rank 1 on n2 exited with code 3 without finalizing"
}

@test "Python: a thread's wait releases the GIL, survives close(), and does not block the exit" {
  passes 2 msrun -N2 "$PYTHON" "$CASES" threads
}

@test "Python: the package loads its own libmuster, on first use, whatever LD_LIBRARY_PATH has" {
  gives 0 "$(lines_of "before:" "after: $(realpath "$CLIENTS")/package/muster/libmuster.so")" \
    as_user env LD_LIBRARY_PATH="$PREFIX/lib" "$PYTHON" -c 'import muster
def loaded():
    return {line.split()[-1] for line in open("/proc/self/maps") if "libmuster" in line}
print("before:", *loaded())
muster.init()
print("after:", *loaded())'
}

@test "Python: init gives one rank with no launcher, and fails under an srun without muster" {
  gives 0 "<muster.Group: rank 0 of 1>" as_user "$PYTHON" -c 'import muster; print(muster.init())'
  run -1 as_user srun --mpi=none -N2 "$PYTHON" -c 'import muster; muster.init()'
  expect_text "NoLauncherError: this is one of 2 tasks"
}

@test "Python: muster:// needs no import and no setting, and tensors are reduced in place" {
  all_ok 2 msrun -N2 "$PYTHON" "$TORCH_CASES" url_twice tensors
}

@test "Python: muster can be imported before torch, and muster:// with no launcher allows one rank only" {
  run -1 as_user "$PYTHON" -c 'import muster
world = muster.init()
import torch.distributed as dist
dist.init_process_group("gloo", "muster://")
print("size", dist.get_world_size())
dist.destroy_process_group()
dist.init_process_group("gloo", "muster://", rank=0, world_size=2)'
  expect_text "size 1"
  expect_text "NoLauncherError: this process has no muster store"
}

@test "Python: muster:// works when muster.torch is imported first, with or without torch's autoload" {
  for autoload in 0 1; do
    all_ok 1 msrun -n1 env TORCH_DEVICE_BACKEND_AUTOLOAD=$autoload "$PYTHON" -c 'import muster.torch
import torch.distributed as dist
dist.init_process_group("gloo", "muster://")
dist.destroy_process_group()
print("ok")'
  done
}

@test "Python: the package's modules have no import cycle" {
  gives 0 "" "$PYTHON" "$TESTS/clients/import_cycles.py" "$CLIENTS/package/muster"
}

# bats test_tags=long
@test "Python: Lightning runs under a plain -n, and requeues its job on the signal" {
  # A fake scontrol prints the request, because a real requeue would restart this test's job.
  printf '#!/bin/sh\necho "scontrol $*"\n' >scontrol
  chmod a+rx scontrol
  PATH=$PWD:$PATH run -0 msrun -n2 "$PYTHON" "$TESTS/clients/lightning_requeue.py"
  expect_text "rank 0 of 2: weight 3.00"
  expect_text "rank 1 of 2: weight 3.00"
  expect_text "scontrol requeue"
  ls hpc_ckpt_1.ckpt
}

@test "torch-store: every operation matches PyTorch's TCPStore, and a process group can be made twice" {
  all_ok 2 msrun --muster=torch-store=on -N2 "$PYTHON" "$TORCH_CASES" spawned differential env_twice
}

@test "torch-store: a rank that never calls init_process_group is named" {
  run -1 msrun --muster=torch-store=on -N2 sh -c '[ $RANK = 1 ] || exec $PYTHON $TORCH_CASES die'
  expect_text "muster: init_process_group cannot complete: rank 1 on n2 exited with code 0 before joining; 1 rank was waiting"
}

@test "torch-store: a rank that is killed after init_process_group is named" {
  run -137 msrun --muster=torch-store=on -N2 "$PYTHON" "$TORCH_CASES" die
  expect_text "muster: rank 1 on n2 was killed by"
}

@test "torch-store: a wait for a key that times out is reported with the key" {
  run -1 msrun --muster=timeout=1 -N2 "$PYTHON" -c "$JOIN"'
connection.prefetch("k", None) if os.environ["RANK"] == "0" else __import__("signal").pause()'
  expect_text "muster: wait for PyTorch's key \"k\" has waited 1 s for any of 1 of 2 ranks: 1 on n2"
}

@test "torch-store: keys stay readable after the node that set them and its parents in the tree have exited" {
  passes 4 msrun --muster=fanout=2 -N4 "$PYTHON" -c "$JOIN"'
rank = int(os.environ["RANK"])
if rank > 0:
    assert connection.prefetch(f"k{rank - 1}", 30)
    __import__("time").sleep(0.2)
connection.send(Op.SET + pack_key(f"k{rank}") + pack_blob(b"v"))
print("ok")'
}

@test "torch-store: a MASTER_PORT that the user set is kept, with a warning" {
  MASTER_PORT=1234 gives 0 \
    "$(lines_of "1234 unset" "muster: torch-store=on is ignored, because MASTER_PORT is set already")" \
    msrun --muster=torch-store=on -n1 sh -c 'muster publish k v; echo $MASTER_PORT ${TORCHELASTIC_USE_AGENT_STORE:-unset}'
}

@test "Python: the example python_mean.py prints the mean of the ranks" {
  gives 0 "$(lines_of "rank "{0,1}" of 2: mean 0.5, and rank 0 is on n1")" \
    msrun -N2 env -u PYTHONUNBUFFERED "$PYTHON" "$TESTS/../doc/examples/python_mean.py"
}
