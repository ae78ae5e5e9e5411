#!/usr/bin/env bats
# libmuster, under `muster run` and with no launcher.

load local

on_three_nodes() { passes 5 mrun -n 5 --nodes 3 --muster fanout=1 "$PROGRAMS/api_cases" "$1"; }

everywhere() {
  passes 1 bounded "$PROGRAMS/api_cases" "$1"
  on_three_nodes "$1"
}

@test "a handle knows its rank and its node" { everywhere identity; }
@test "bad arguments are errors, and leave the handle usable" { everywhere bad-arguments; }
# bats test_tags=threads
@test "threads share one handle" { everywhere threads; }
@test "a put is visible after the next fence, and not before" { everywhere visibility; }
@test "keys and values are any bytes" { everywhere any-bytes; }
@test "a buffer that is too small is left alone" { everywhere small-buffer; }
@test "a value may have 16 MiB, and not one byte more" { everywhere largest-value; }
@test "the last write wins, and within a fence the highest rank" { everywhere last-write-wins; }
@test "a node's ranks share one read-only copy of the store" { on_three_nodes one-copy-a-node; }
@test "a key is published once, and a fetch waits for it" { everywhere published-keys; }
@test "allgather and broadcast" { everywhere allgather-and-broadcast; }
@test "subgroups, and subgroups of them" { everywhere split; }
@test "every peer address takes calls for its own rank" { everywhere peer-addresses; }
@test "ranks that disagree about a collective all get an error" { on_three_nodes mismatch; }
@test "the others go on when the root node finishes" { LEAVER=0 on_three_nodes early-exit; }
@test "the others go on when an inner node finishes" { LEAVER=1 on_three_nodes early-exit; }
@test "nodes that exit from a fence still pass it on" { on_three_nodes last-fence; }

@test "a forked child's calls on its parent's handles fail, and harm nobody" {
  everywhere inherited-handles
}

# A sanitizer's own locks do not survive a fork beside a thread.
# bats test_tags=release
@test "a child forked beside a busy thread can use a handle of its own" { everywhere init-in-child; }

@test "a forked child does not keep its parent's links and listeners open" {
  for nodes in 1 2; do
    passes 2 mrun -n 2 --nodes $nodes "$PROGRAMS/api_cases" finalize-beside-child
  done
}

@test "to the drop-in PMI libraries, a forked child is uninitialized" {
  LD_LIBRARY_PATH=$PREFIX/lib/muster/compat everywhere inherited-pmi
}

@test "muster_abort ends the step with its code and message" {
  gives 42 "muster: rank 2 on $HOSTNAME aborted with code 42: out of cheese" \
    mrun -n 3 "$PROGRAMS/api_cases" abort
}

@test "one of several Slurm tasks is told which flag is missing" {
  gives 1 "api_cases: this is one of 4 tasks of a step that was started without muster; add --mpi=muster to srun" \
    bounded env SLURM_STEP_NUM_TASKS=4 "$PROGRAMS/api_cases" identity
}

@test "a batch script is a world of one" {
  gives 0 "hello from 0; 1 ranks on this node" bounded env SLURM_NTASKS=4 "$PROGRAMS/neighbours"
}

@test "the C++ example" {
  gives 0 "hello from 4; 3 ranks on this node" mrun -n 5 --nodes 2 "$PROGRAMS/neighbours"
}

@test "a library that is not NCCL is an error on every rank" {
  export MUSTER_NCCL_LIBRARY=libm.so.6
  gives 0 "$(repeated 3 "rank 0: \"libm.so.6\" is not NCCL" && repeated 3 ok)" \
    mrun -n 3 --nodes 2 "$PROGRAMS/nccl_live" failure
}
