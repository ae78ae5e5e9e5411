#!/usr/bin/env bats
# The Python package with PyTorch's tensors and forked workers.

load ../helpers

export CLIENTS=$TESTS/../build/clients TIME_LIMIT=200 OMP_NUM_THREADS=1
export PYTHONPATH=$CLIENTS/package

on_two_nodes() {
  passes 2 msrun -N2 "$CLIENTS/torch/bin/python" "$TESTS/clients/training_cases.py" "$1"
}

@test "Python: an average of tensors is right even if their sum overflows" { on_two_nodes averages; }
@test "Python: forked workers cannot use their parent's group, and the group still works in the parent" { on_two_nodes workers; }
