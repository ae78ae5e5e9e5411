#!/usr/bin/env bats
# A step of 128 nodes joins by datagram. These use `muster run`, each in a network namespace of its own.
# shellcheck disable=SC2016,SC2030,SC2031,SC2317

load ../helpers

setup() {
  cd "$(mktemp -d -p "$LAB/work")" || return
  chown nobody .
}

# sealed FUNCTION [ARGUMENT...]
sealed() {
  run unshare --net bash -ec "$(declare -f); ip link set lo up; \"\$@\"" - "$@"
}

# Replaces the earlier rule. Without arguments, it drops nothing.
drop() {
  nft "flush ruleset; add table inet cut; add chain inet cut input { type filter hook input priority 0; }
    ${1:+add rule inet cut input $* drop}"
}

large() { as_user muster run -n 128 --nodes 128 "$@"; }

all_have_made() { (($(find . -name "$1.*" | wc -l) == 128)); }

check_while_dropping() { drop "$@" && large muster check; }

@test "a large step runs, whether all, some or none of its datagrams arrive" {
  for lost in "" "meta l4proto udp numgen random mod 2 0" "meta l4proto udp"; do
    sealed check_while_dropping ${lost:+"$lost"}
    expect_status 0
    expect_text "128 ranks on 128 nodes"
    expect_no_text muster:
  done
}

# Starts the tasks with no TCP at all, and then lets only the nodes connect to each other.
start_without_connections() {
  drop meta l4proto tcp
  start large sh -ec 'echo "$MASTER_PORT" >"up.$MUSTER_RANK"; '"$1"
  eventually all_have_made up
  drop tcp dport "$(ss -Hulpn | awk '/muster-hub/ { sub(/.*:/, "", $4); print $4 }')"
}

fence_without_connections() {
  start_without_connections 'muster put "k$MUSTER_RANK" "$MUSTER_RANK"; muster fence
    muster get k127 >"fenced.$MUSTER_RANK"'
  eventually all_have_made fenced
  drop
  finish
  lines_of "status $status$output" "$(sort -u up.* | grep -c '^[0-9]') port" "$(sort -u fenced.*)"
}

@test "a large step starts its tasks and fences before any node has connected to the hub" {
  sealed fence_without_connections
  expect_output "$(lines_of "status 0" "1 port" 127)"
}

exit_without_connections() {
  start_without_connections '[ "$MUSTER_RANK" != 77 ] || exit 3; muster fence 2>/dev/null'
  drop
  finish
  lines_of "$output" "status $status"
}

@test "a rank that fails before its node has connected to the hub is named" {
  sealed exit_without_connections
  expect_text "muster: fence 1 cannot complete: rank 77 on "
  expect_text "status 3"
}

kill_agent_without_connections() {
  start_without_connections '[ "$MUSTER_RANK" != 127 ] || { echo "$PPID" >launcher; exec sleep 50; }
    muster fence 2>/dev/null'
  eventually test -s launcher
  kill -KILL "$(pgrep --newest --parent "$(<launcher)" --exact muster-agent)"
  drop
  finish
  echo "$output"
}

# bats test_tags=long
@test "an agent that dies before it has connected to the hub is named" {
  sealed kill_agent_without_connections
  expect_text "is gone, and with it rank 127"
}
