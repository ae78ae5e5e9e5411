#!/usr/bin/env bats
# libmuster across four nodes.
# shellcheck disable=SC2016

load ../helpers

across() { passes 7 spread -N4 -n7 -m cyclic --muster=fanout=2 "$PROGRAMS/api_cases" "$1"; }

@test "a put is visible after the next fence, and not before" { across visibility; }
@test "keys and values may hold any bytes" { across any-bytes; }
@test "a value may have 16 MiB, and not one byte more" { across largest-value; }
@test "the last put of a key wins, and within one fence the highest rank's put wins" { across last-write-wins; }
@test "a fence sends only what was put since the last fence" { across only-new-data; }
@test "a node's ranks share one read-only copy of the store" { across one-copy-a-node; }
@test "a key is published once, and a fetch waits for it" { across published-keys; }
@test "several threads can use one handle at once" { across threads; }
@test "allgather and broadcast give every rank the right data" { across allgather-and-broadcast; }
@test "split makes working subgroups, and subgroups of subgroups" { across split; }
@test "ranks that disagree about a collective all get an error" { across mismatch; }
@test "every peer address accepts connections for its own rank" { across peer-addresses; }
@test "allreduce is right for every type and operation" { across allreduce-types; }
@test "allreduce is right on groups of every size" { across allreduce-sizes; }

@test "a get makes no system call" {
  run -0 msrun "$PROGRAMS/get_cost"
  expect_text get_ns=
}

@test "shell scripts can put, fence, get, publish and fetch with the muster command" {
  gives 0 "$(lines_of "n1 n2 n4" "n2 n3 n4" "n3 n4 n4" "n4 n1 n4")" msrun -N4 sh -ec '
    muster put "host$MUSTER_RANK" "$(hostname)"
    muster fence
    [ "$MUSTER_RANK" != 3 ] || muster publish leader "$(hostname)"
    echo "$(hostname) $(muster get "host$(((MUSTER_RANK + 1) % 4))") $(muster fetch leader)"'
}

@test "muster_abort ends the step with its code and message" {
  run -42 msrun -N4 "$PROGRAMS/api_cases" abort
  expect_text "muster: rank 3 on n4 aborted with code 42: out of cheese"
}
