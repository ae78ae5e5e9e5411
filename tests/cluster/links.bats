#!/usr/bin/env bats
# The links between a step's own hub, agents and ranks, on the lab's own network.
# shellcheck disable=SC2016

load ../helpers

# Copies to the file `traffic` every frame that n2 sends or gets while a command runs.
record_traffic() {
  python3 - "$@" <<'PYTHON'
import socket, subprocess, sys

EVERY_PROTOCOL = 3
wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(EVERY_PROTOCOL))
wire.bind(("v2", EVERY_PROTOCOL))
wire.settimeout(0.1)
command = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
with open("traffic", "wb") as traffic:
    while True:
        try:
            traffic.write(wire.recv(1 << 17))
        except socket.timeout:
            if command.poll() is not None:
                sys.exit(command.returncode)
PYTHON
}

setup() { cd "$(as_user mktemp -d -p "$LAB/work")" || return; }

@test "keys and values cross the network encrypted" {
  export -f as_user msrun
  # The words are built on the nodes, since Slurm sends the command and the output in the clear.
  gives 0 "$(repeated 2 clear-output)" record_traffic bash -c 'msrun "$@"' - -w n1,n2 sh -ec '
    word=$(printf %s-%s private word)
    muster put "$word$MUSTER_RANK" "$word"
    muster publish "$word$MUSTER_RANK" "$word"
    muster fence
    other=$word$((1 - MUSTER_RANK))
    [ "$(muster get "$other") $(muster fetch "$other")" = "$word $word" ]
    printf "%s-%s\n" clear output'
  grep -q clear-output traffic
  run -1 grep -c private-word traffic
}

@test "the agent and the hub close a connection that does not authenticate, and the step goes on" {
  # Each task connects to its own agent and hub, and reads until they close the connection.
  passes 2 msrun -N2 bash -c '
    muster fence
    agent=$(ss -Hltnp not src 127.0.0.1 | awk "/muster-agent/ { print \$4 }")
    hub=$(ss -Htnp | awk "/muster-agent/ && \$5 ~ /^10.77.0.1:/ { print \$5 }")
    for address in "$agent" "$hub"; do
      exec 5<>"/dev/tcp/${address/://}" || exit
      printf "%0200d" 0 >&5
      cat <&5 &>/dev/null
    done
    muster put key ok && muster fence && muster get key'
}

@test "ranks reduce and send within and between nodes, and leave nothing in /dev/shm" {
  passes 6 msrun -N3 --ntasks-per-node=2 sh -ec '
    "$0" spreading >/dev/null
    "$0" own-function >/dev/null
    "$0" messages
    ls -A -I "$MUSTER_AGENT" /dev/shm' "$PROGRAMS/api_cases"
}

@test "a broadcast arrives whole, with no verdict, though its root has exited a second earlier" {
  slowly() {
    ip link set lo up mtu 1500
    sysctl -qw net.ipv4.tcp_wmem="4096 4000000 4000000"
    tc qdisc add dev lo root tbf rate 16mbit burst 20k latency 50ms
    as_user muster run -n 4 --nodes 4 "$PROGRAMS/api_cases" last-broadcast
  }
  passes 4 unshare --net bash -ec "$(declare -f); slowly"
}
