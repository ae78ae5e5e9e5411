#!/usr/bin/env bats
# libmuster, under `muster run` and with no launcher.

load local

on_three_nodes() { passes 5 mrun -n 5 --nodes 3 --muster fanout=1 "$PROGRAMS/api_cases" "$1"; }

everywhere() {
  passes 1 bounded "$PROGRAMS/api_cases" "$1"
  on_three_nodes "$1"
}

@test "a handle reports the right rank and node" { everywhere identity; }
@test "bad arguments are errors, and leave the handle usable" { everywhere bad-arguments; }
# bats test_tags=threads
@test "several threads can use one handle at once" { everywhere threads; }
@test "a put is visible after the next fence, and not before" { everywhere visibility; }
@test "keys and values may hold any bytes" { everywhere any-bytes; }
@test "a get into a buffer that is too small fails, and leaves the buffer unchanged" { everywhere small-buffer; }
@test "a value may have 16 MiB, and not one byte more" { everywhere largest-value; }
@test "the last put of a key wins, and within one fence the highest rank's put wins" { everywhere last-write-wins; }
@test "a node's ranks share one read-only copy of the store" { on_three_nodes one-copy-a-node; }
@test "a key is published once, and a fetch waits for it" { everywhere published-keys; }
@test "allgather and broadcast give every rank the right data" { everywhere allgather-and-broadcast; }
@test "split makes working subgroups, and subgroups of subgroups" { everywhere split; }
@test "every peer address accepts connections for its own rank" { everywhere peer-addresses; }
@test "ranks that disagree about a collective all get an error" { on_three_nodes mismatch; }
@test "the other nodes keep working after the tree's root node finishes" { LEAVER=0 on_three_nodes early-exit; }
@test "the other nodes keep working after an inner node of the tree finishes" { LEAVER=1 on_three_nodes early-exit; }
@test "a node whose ranks exit right after a fence still forwards the fence's data" { on_three_nodes last-fence; }

@test "a call that fails in an exit handler gives its reason" { everywhere errors-at-exit; }

@test "a forked child's calls on its parent's handles fail, and affect no rank" {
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

@test "the drop-in PMI libraries treat a forked child as uninitialized" {
  LD_LIBRARY_PATH=$PREFIX/lib/muster/compat everywhere inherited-pmi
}

@test "muster_abort ends the step with its code and message" {
  gives 42 "muster: rank 2 on $HOSTNAME aborted with code 42: out of cheese" \
    mrun -n 3 "$PROGRAMS/api_cases" abort
}

@test "init in one of several Slurm tasks without muster fails, and names --mpi=muster" {
  gives 1 "api_cases: this is one of 4 tasks of a step that was started without muster; add --mpi=muster to srun" \
    bounded env SLURM_STEP_NUM_TASKS=4 "$PROGRAMS/api_cases" identity
}

@test "a program run directly by a batch script is a world of one rank" {
  gives 0 "hello from 0; 1 ranks on this node" bounded env SLURM_NTASKS=4 "$PROGRAMS/neighbours"
}

@test "the C++ example, neighbours, runs on two nodes" {
  gives 0 "hello from 4; 3 ranks on this node" mrun -n 5 --nodes 2 "$PROGRAMS/neighbours"
}

@test "a MUSTER_NCCL_LIBRARY that is not NCCL is an error on every rank" {
  export MUSTER_NCCL_LIBRARY=libm.so.6
  gives 0 "$(repeated 3 "rank 0: \"libm.so.6\" is not NCCL" && repeated 3 ok)" \
    mrun -n 3 --nodes 2 "$PROGRAMS/nccl_live" failure
}
