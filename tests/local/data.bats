#!/usr/bin/env bats
# Collectives on the ranks' own links, channels, and `muster bench`.
# shellcheck disable=SC2016,SC2030,SC2031

load local

# on RANKS NODES CASE [OPTION...]
run_on() { mrun -n "$1" --nodes "$2" "${@:4}" "$PROGRAMS/api_cases" "$3"; }
on() { passes "$1" run_on "$@"; }

alone() { passes 1 bounded "$PROGRAMS/api_cases" "$1"; }
everywhere() { alone "$1" && on 5 3 "$1"; }
# Through shared memory, and over TCP.
in_pairs() { on 2 1 "$1" && on 2 2 "$1"; }

@test "reductions are right for every type and operation" { everywhere allreduce-types; }
@test "reductions are right on groups of every size" { everywhere allreduce-sizes; }
@test "a reduction with a user-defined function gives the right result" { everywhere own-function; }
@test "broadcast and allgather over the ranks' own links deliver the right data" { everywhere spreading; }
@test "no rank leaves a barrier before the last has entered it" { everywhere barrier; }
@test "mismatched collective calls give every rank an error that names both, and the handle stays usable" { on 5 3 disagreements; }
# bats test_tags=threads
@test "every wait can be interrupted" { alone interrupts && on 3 2 interrupts; }

# bats test_tags=release
@test "every allreduce algorithm is right on one node, and on nodes with equal and unequal numbers of ranks" {
  on 3 1 algorithms
  on 6 3 algorithms --distribution cyclic
  on 3 2 algorithms
}

# bats test_tags=slow
@test "an average is right though its sum does not fit the type" {
  on 2 1 extreme-averages
  on 5 3 extreme-averages
}

# bats test_tags=release
@test "an average of several segments is right when only some segments overflow" { on 3 2 long-averages; }

@test "one rank's floating-point environment changes no result, and stays as it was" {
  on 2 1 odd-environment
  on 3 2 odd-environment
}

@test "inexact sums have the same bits on every rank and in every run" {
  run -0 run_on 6 3 same-bits
  gives 0 "$output" run_on 6 3 same-bits
}

@test "messages keep their order within a tag, whatever their size" { everywhere messages; }
@test "short sends around a ring return without waiting for their recvs" { everywhere ring; }
@test "non-blocking requests can be polled, cancelled and orphaned" { everywhere requests; }
# bats test_tags=threads
@test "several threads can use one handle's channels at once" { alone channel-threads && on 3 2 channel-threads; }
@test "two ranks that block in sends to each other do not deadlock" { in_pairs head-to-head; }
@test "a rank that does not receive applies back-pressure to its sender" { in_pairs back-pressure; }
@test "a non-blocking send makes progress while its rank is blocked in another call" { in_pairs progress; }
@test "successive world handles can use channels, but only one handle at a time" { in_pairs successive-handles; }

# script_on NODES SCRIPT: two ranks run the script, in which $0 is api_cases.
script_on() { mrun -n 2 --nodes "$1" sh -ec "$2" "$PROGRAMS/api_cases"; }
in_turn='"$0" earlier-program; "$0" later-program'
extra_program='[ "$MUSTER_RANK" = 1 ] || "$0" no-messages >/dev/null'

@test "a message is neither received nor dropped by the task's previous program" {
  for nodes in 1 2; do
    TAG=0 passes 4 script_on $nodes "$in_turn"
    TAG=1 passes 4 script_on $nodes "$in_turn"
  done
}

@test "a muster command on one rank does not count as a program" {
  for rank in 0 1; do passes 4 script_on 2 "[ \$MUSTER_RANK = $rank ] || muster put key value; $in_turn"; done
}

@test "after a fence, messages reach the right program though one rank had run an extra program" {
  passes 4 script_on 2 "${extra_program/1/0}; muster fence; $in_turn"
}

@test "a send from a rank that has run an extra program reaches a rank that waits in a recv" {
  passes 2 script_on 2 "$extra_program; \$0 ring"
}

@test "after a fence, a short send needs no recv though its rank had run an extra program" {
  passes 2 script_on 2 "$extra_program; muster fence; \$0 send-before-recv"
  FENCE=1 passes 2 script_on 2 "$extra_program; \$0 send-before-recv"
}

# bats test_tags=release
@test "two ranks send each other 1 GiB at once" { MIB=1024 TIME_LIMIT=180 on 2 2 head-to-head; }

# bats test_tags=release
@test "an allreduce beyond 2 GiB takes little more memory" { TIME_LIMIT=180 on 2 2 beyond-2-gib; }

# killed WAIT RANK: how the verdict starts. Host names lack the suffix that without_nodes removes.
killed() { echo "$1 cannot complete: rank $2 on $HOSTNAME was killed by signal 9"; }
without_nodes() { output=${output//"$HOSTNAME"-[0-9]/$HOSTNAME}; }

@test "a rank that dies in an allreduce is named, and the step ends" {
  VICTIM=3 run -137 run_on 4 2 death-in-allreduce
  without_nodes
  expect_text "muster: $(killed "allreduce 2" 3)"
  expect_no_text ok
}

@test "under on-failure=continue, every rank's allreduce fails and names the dead rank" {
  VICTIM=3 run -137 run_on 4 2 death-in-allreduce --muster on-failure=continue
  without_nodes
  expect "three errors" test "$(grep -c "^$(killed "allreduce 2" 3)" <<<"$output")" = 3
}

@test "a recv and a send fail and name a dead peer, whether or not a link to it was open" {
  for talk_and_nodes in "1 1" "1 2" "0 2"; do
    TALK=${talk_and_nodes% *} run -137 run_on 2 "${talk_and_nodes#* }" death-of-peer \
      --muster on-failure=continue
    without_nodes
    for wait in "recv from rank 1 with tag 7" "send to rank 1 with tag 8"; do
      expect "an error for the $wait" grep -q "^$(killed "$wait" 1)" <<<"$output"
    done
  done
}

@test "a rank that is late for a barrier on the ranks' own links is named in a warning" {
  timeout 60 muster run -n 4 --nodes 2 --muster warn=1 "$PROGRAMS/api_cases" straggler \
    >output 2>all-errors 3>&- &
  eventually grep -q "barrier 2 has waited 1 s for 1 of 4 ranks: 3 on $HOSTNAME" all-errors
  touch go
  wait $!
  gives 0 "$(repeated 4 ok)" cat output
}

@test "unauthenticated connections to a rank's listeners get no answer, and block no rank" {
  timeout 60 python3 "$TESTS/programs/unauthenticated.py" 4 3>&- &
  on 4 2 besieged
  wait $!
}

with_stand_in() { CUDA_VISIBLE_DEVICES=0,1 LD_LIBRARY_PATH=$PROGRAMS/stand-in-cuda "$@"; }

# bats test_tags=slow
@test "stand-in driver: collectives work on CUDA buffers" {
  with_stand_in alone cuda-collectives
  with_stand_in on 3 2 cuda-collectives
}
@test "stand-in driver: channels work on CUDA buffers" { with_stand_in on 3 2 cuda-channels; }
@test "stand-in driver: a call waits for pending work on a non-blocking stream, of any GPU" {
  with_stand_in alone cuda-streams
  with_stand_in on 3 2 cuda-streams
  STREAM_GPU=1 with_stand_in on 2 1 cuda-streams
}
@test "stand-in driver: a request does not wait for GPU work that is queued after it" { with_stand_in on 2 1 cuda-later-work; }
@test "stand-in driver: a cycle of sizes pins memory only once" { with_stand_in on 2 1 cuda-pinned-reuse; }
@test "stand-in driver: pinned memory is not reused after a device reset" { with_stand_in alone cuda-reset; }
@test "stand-in driver: CUDA errors reach the caller" { with_stand_in alone cuda-error; }

# bats test_tags=release
@test "real GPU: collectives and channels work on CUDA buffers" {
  run "$PROGRAMS/api_cases" has-gpu
  [ "$status" != 3 ] || skip "no GPU"
  everywhere cuda-collectives
  everywhere cuda-channels
  everywhere cuda-streams
}

@test "muster bench prints a table" {
  run -0 mrun -n 3 --nodes 2 muster bench --sizes 8,1KiB,1m --algorithms Ring -r 3
  output=$(sed -E 's/ +[0-9]+\.[0-9]+//g; s/ +/ /g' <<<"$output")
  expect_output "$(lines_of "3 ranks on 2 nodes; sums of float32" \
    "operation bytes algorithm median us min us max us GB/s" fence barrier \
    "allreduce "{8,1024,1048576}" ring")"
}

@test "muster bench --json prints JSON" {
  mrun -n 2 muster bench -s 64K -a tree,auto --json >figures
  gives 0 "2 1 fence barrier 65536:tree 65536:auto" python3 -c '
import json
got = json.load(open("figures"))
assert all(0 < row["min_us"] <= row["median_us"] <= row["max_us"] for row in got["results"])
names = ["{bytes}:{algorithm}" if "bytes" in row else "{operation}" for row in got["results"]]
print(got["ranks"], got["nodes"], *map(str.format_map, names, got["results"]))'
}

@test "muster bench refuses a size that is not a whole number of floats" {
  run -2 muster bench --sizes 8,10
  expect_text "10 is not a multiple of 4 bytes"
  run -2 muster bench --sizes lots
}

@test "one rank's bad argument to a broadcast or an allgather fails the call on every rank" {
  on 3 2 bad-buffer-on-one-rank
}

@test "one rank's null pointer for a collective's result leaves no rank waiting" {
  on 3 2 null-result-on-one-rank
}
