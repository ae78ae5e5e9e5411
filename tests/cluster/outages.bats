#!/usr/bin/env bats
# A step outlasts an outage of OUTAGE seconds (45), and muster names the right host meanwhile.
# The cases run side by side, each in a lab of its own, and each test then reads one's output.
# shellcheck disable=SC2016,SC2094,SC2154,SC2317

load faults

export OUTAGE=${OUTAGE:-45}
export TIME_LIMIT=$((OUTAGE + 200)) LAB_TIME_LIMIT=$((OUTAGE + 240))

# filter_on NODE input|output RULE
filter_on() {
  ip netns exec "$1" nft "add table inet cut; add chain inet cut $2 { type filter hook $2 priority 0; }
    add rule inet cut $2 $3"
}

# drop_on NODE input|output MATCH
drop_on() { filter_on "$1" "$2" "$3 drop"; }

cut_off() { drop_on "$1" output "oif eth0" && drop_on "$1" input "iif eth0"; }

heal() { for node in n1 n2; do ip netns exec $node nft flush ruleset; done; }

# Each rank exchanges values in two fences, and between them waits for the file go.RANK.
start_ranks() {
  start msrun "$@" -w n1,n2 sh -ec 'muster fence; touch up.$MUSTER_RANK
    until [ -e go.$MUSTER_RANK ]; do sleep 0.2; done
    muster put k$MUSTER_RANK v$MUSTER_RANK; muster publish once$MUSTER_RANK 1; muster fence
    echo "got $(muster get k$((1 - MUSTER_RANK)))"'
  eventually have_files 2 up.
}

finish_ranks() {
  touch go.0 go.1
  finish
  lines_of "$output" "status $status"
}

node_while_computing() { start_ranks && cut_off n2 && sleep "$OUTAGE" && heal && finish_ranks; }

node_in_a_fence() { start_ranks && cut_off n2 && touch go.0 go.1 && sleep "$OUTAGE" && heal && finish_ranks; }

one_way() {
  start_ranks && drop_on n2 input "iif eth0" && touch go.0 go.1 && sleep "$OUTAGE" && heal && finish_ranks
}

sruns_host() {
  start_ranks
  for node in n1 n2; do
    drop_on $node input "ip saddr 10.77.0.1"
    drop_on $node output "ip daddr 10.77.0.1"
  done
  sleep "$OUTAGE" && heal && finish_ranks
}

between_nodes() {
  start_ranks && drop_on n1 input "ip saddr 10.77.1.3" && touch go.0 go.1 && sleep "$OUTAGE" && heal && finish_ranks
}

# A firewall resets muster's connections to n2, and refuses new ones, while Slurm's still work.
rejected_ports() {
  start_ranks
  ports=$(ip netns exec n2 ss -Htanp | awk '/muster-agent/ { sub(/.*:/, "", $4); sub(/.*:/, "", $5); print $4; print $5 }' |
    grep -x '[0-9]*' | sort -u | paste -sd,)
  for rule in {input,output}" tcp "{sport,dport}; do
    filter_on n2 "${rule%% *}" "${rule#* } { $ports } tcp flags & rst == 0 reject with tcp reset"
  done
  touch go.0 go.1 && sleep "$OUTAGE" && heal && finish_ranks
}

# The agent has a message from the hub to read, so its death resets their connection.
kill_with_unread_data() {
  start_ranks
  agent=$(pids_on n2 muster-agent)
  kill -STOP "$agent" && touch go.0 && muster status >/dev/null && kill -KILL "$agent"
}

killed_while_its_task_runs() { kill_with_unread_data && finish && echo "$output"; }

killed_before_its_task_ends() { kill_with_unread_data && finish_ranks; }

# n2 makes its first connection to the agent on n1 while that is stopped.
stopped_agent() {
  start msrun -w n1,n2 sh -ec 'touch up.$MUSTER_RANK; until [ -e go.0 ]; do sleep 0.2; done
    muster put k$MUSTER_RANK v$MUSTER_RANK; muster fence; echo "got $(muster get k$((1 - MUSTER_RANK)))"'
  eventually have_files 2 up.
  agent=$(pids_on n1 muster-agent)
  kill -STOP "$agent" && touch go.0 && sleep "$OUTAGE" && kill -CONT "$agent" && finish_ranks
}

node_marked_down() {
  start_ranks --no-kill && cut_off n2 && touch go.0
  scontrol update NodeName=n2 State=DOWN Reason=test
  until grep '^muster: fence 2 cannot' started.out; do sleep 0.2; done
}

setup_file() {
  local case labs=()
  for case in node_while_computing node_in_a_fence one_way sruns_host between_nodes stopped_agent node_marked_down \
    rejected_ports killed_while_its_task_runs killed_before_its_task_ends; do
    in_other_lab --conf SlurmdTimeout=0 "$case" >"$BATS_FILE_TMPDIR/$case" 2>&1 3>&- &
    labs+=($!)
  done
  wait "${labs[@]}" || true
}

# outlasts CASE PATTERN: both ranks got the other's value, and muster's first message starts so.
outlasts() {
  run -0 cat "$BATS_FILE_TMPDIR/$1"
  for text in "got v0" "got v1" "status 0"; do expect_text "$text"; done
  expect "first: $2" grep -qE "^muster: $2" <<<"$(grep -v ' has waited ' <<<"$output" | grep -m1 '^muster: ')"
}

@test "a step outlasts a node's outage while its ranks compute" {
  outlasts node_while_computing "no answer from n2, with rank 1; the step goes on"
  expect_text "muster: all nodes answer again"
}

@test "a step outlasts a node's outage in the middle of a fence, both ways or one way" {
  outlasts node_in_a_fence "no answer from n2, with rank 1"
  outlasts one_way "no answer from n2, with rank 1"
}

@test "a step outlasts an outage of srun's host, which is blamed" {
  outlasts sruns_host "srun's host reaches none of the step's nodes"
}

# Neither end gets an acknowledgement, and either may notice first.
@test "a step outlasts an outage between two nodes, which are both named" {
  outlasts between_nodes "(n2 cannot reach the agent on n1|n1 cannot reach the agent on n2) at "
  expect_text "muster: n2 cannot reach the agent on n1 at 10.77.1.2:"
}

@test "a step outlasts a firewall that resets and refuses its connections" {
  outlasts rejected_ports "no answer from n2, with rank 1"
}

@test "an agent whose death resets its connection is named, on Slurm's word" {
  for case in killed_while_its_task_runs killed_before_its_task_ends; do
    run -0 cat "$BATS_FILE_TMPDIR/$case"
    expect_text "muster: fence 2 cannot complete: the agent on n2 is gone, and with it rank 1"
  done
}

@test "a step outlasts an agent that is stopped" {
  outlasts stopped_agent "no answer from n1, with rank 0"
}

@test "under --no-kill, a fence fails once Slurm has marked a silent node as down" {
  run -0 cat "$BATS_FILE_TMPDIR/node_marked_down"
  expect_text "fence 2 cannot complete: n2, which has rank 1, is down, according to Slurm"
}

@test "fences complete with the right data while the agents' connections are reset again and again" {
  start msrun -N4 --muster=fanout=1 sh -ec 'touch up.$MUSTER_RANK; for turn in $(seq 150); do
      muster put k$MUSTER_RANK $turn; muster publish $MUSTER_RANK.$turn 1; muster fence
      test "$(muster get k$((3 - MUSTER_RANK)))" = $turn; muster fence
    done; touch done.$MUSTER_RANK'
  eventually have_files 4 up.
  resets=0
  until have_files 4 done. || ! kill -0 "$started"; do
    node=n$((RANDOM % 4 + 1))
    for port in $(ip netns exec $node ss -Htnp | awk '/muster-agent/ { sub(/.*:/, "", $4); print $4 }'); do
      resets=$((resets + $(ip netns exec $node ss -HtnK sport = "$port" | wc -l)))
    done
  done
  finish
  expect_output ""
  expect_status 0
  expect "some resets" test $resets -gt 3
}
