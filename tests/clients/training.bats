#!/usr/bin/env bats
# The Python package with PyTorch's tensors and forked workers.

load ../helpers

export CLIENTS=$TESTS/../build/clients PATIENCE=200 OMP_NUM_THREADS=1
export PYTHONPATH=$CLIENTS/package

on_two_nodes() {
  passes 2 msrun -N2 "$CLIENTS/torch/bin/python" "$TESTS/clients/training_cases.py" "$1"
}

@test "python: an average of tensors is right though their sum does not fit" { on_two_nodes averages; }
@test "python: forked workers cannot use their parent's group, and do not harm it" { on_two_nodes workers; }
