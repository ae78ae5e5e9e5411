#!/usr/bin/env bats
# Other users on a node, and unauthenticated peers on the lab's network, can neither read from a
# step nor disturb it.
# shellcheck disable=SC2016

load faults

# on NODE USER COMMAND...
on() { nsenter --net="/run/netns/$1" setpriv --reuid="$2" --regid=nogroup --clear-groups "${@:3}"; }
intrude() { on n1 daemon python3 "$TESTS/programs/intruder.py" "$@"; }

# The ranks use PMIx and the store before and after the intrusion. The link from n2 to n1 is made
# only after the file `dial` appears, and the step ends after `go`.
start_victim() {
  start msrun --muster=ports=23000-23009 -w n1,n2 sh -ec '
    muster put secret$MUSTER_RANK hidden; muster get absent 2>/dev/null || touch up.$MUSTER_RANK
    until [ -e dial ]; do sleep 0.05; done
    muster fence; "$0" fence; touch dialled.$MUSTER_RANK
    until [ -e go ]; do sleep 0.05; done
    "$0" fence; muster get secret$((1 - MUSTER_RANK))' "$PROGRAMS/pmix_cases"
  eventually have_files 2 up.
}

dial() { touch dial && eventually have_files 2 dialled.; }

expect_victim_unharmed() {
  touch dial go
  finish
  expect_status 0
  expect_no_text muster:
  expect "both values" test "$(grep -cx hidden <<<"$output")" -eq 2
}

# Every socket that muster listens on in n1, and the hub's port.
local_listeners() { ip netns exec n1 ss -Hlxp | grep 'LISTEN.*"muster-' | grep -o '@[^ ]*'; }
tcp_ports() {
  ip netns exec n1 ss -Hltnp | awk '/"muster-/ { print $4 }'
  ss -Hltnp | awk '/"muster-hub/ { sub(/.*:/, "10.77.0.1:", $4); print $4 }'
}
agents_port() { tcp_ports | grep ^10.77.1.2:; }

@test "another user gets no byte from any socket, with a proper hello or an HTTP request" {
  start_victim
  dial
  mapfile -t listeners < <(local_listeners && tcp_ports)
  # Local: the agent's client and status sockets. TCP: the agent's link port, PyTorch's store,
  # PMIx's port and the hub's port.
  [ "${#listeners[@]}" -eq 6 ]
  gives 0 "$(repeated 6 "hello b''")" intrude hello "${listeners[@]}"
  gives 0 "$(repeated 6 "http b''")" intrude http "${listeners[@]}"
  expect_victim_unharmed
}

@test "another user can read neither the store's memory nor the step's files, and the step leaves no file" {
  touch before
  start_victim
  dial
  agent=$(pids_on n1 muster-agent)
  table=$(find "/proc/$agent/fd" -lname '/memfd:muster*' | head -n 1)
  on n1 nobody grep -qa hidden "$table"
  run -2 on n1 daemon grep -a hidden "$table"
  expect_text "Permission denied"
  slurmd=$(pids_on n1 slurmd)
  files() { find "/proc/$slurmd/root/"{tmp,dev/shm}/ -maxdepth 1 -user nobody -newer before -printf '%y %m\n'; }
  gives 0 "$(repeated 2 "d 700")" files
  expect_victim_unharmed
  gives 0 "" files
}

@test "a flood of idle connections keeps neither a rank nor another agent from connecting" {
  start_victim
  mapfile -t listeners < <(local_listeners && tcp_ports)
  coproc FLOOD { intrude flood "${listeners[@]}" 3>&-; }
  flood=$FLOOD_PID input=${FLOOD[1]}
  read -r line <&"${FLOOD[0]}"
  [ "$line" = "holding 700 each" ]
  as_user muster status
  expect_victim_unharmed
  exec {input}>&-
  wait "$flood"
}

@test "a replayed handshake is dropped, by the agent that it was meant for and by the hub" {
  start_victim
  port=$(agents_port)
  python3 "$TESTS/programs/intruder.py" record "${port#*:}" >recording 2>listening 3>&- &
  recorder=$!
  eventually test -s listening
  dial
  wait "$recorder"
  [ "$(head -c 6 recording)" = muster ]
  for target in "$port" "$(tcp_ports | tail -n 1)"; do
    gives 0 "replay b''" intrude replay "$target" <recording
  done
  expect_victim_unharmed
}

@test "the hub refuses another step's agent, which reports the reason" {
  start_victim
  hub=$(tcp_ports | tail -n 1)
  # This srun has no plugin to replace the variable, which sends its agent to the victim's hub.
  SLURM_MUSTER_RENDEZVOUS="1/${hub#*:}/$(printf %064d 7)/fanout=2" run -1 unshare --mount sh -ec '
    mount --bind /dev/null "$LAB/plugstack.conf"
    setpriv --reuid=daemon --regid=nogroup --clear-groups srun --chdir=/ -w n3 echo task ran'
  expect_text "the other end belongs to another step"
  expect_no_text "task ran"
  expect_victim_unharmed
}
