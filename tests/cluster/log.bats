#!/usr/bin/env bats
# The log that the setting `debug` turns on.
# shellcheck disable=SC2016

load ../helpers

STORE='muster put key$MUSTER_RANK hidden-value; muster fence; muster get key0 >/dev/null'

# logged SOURCE TEXT: the latest `run` has that line, with a time.
logged() { expect "from $1: $2" grep -qE "^muster: [0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{3} $1: $2" <<<"$output"; }

@test "without debug, nothing is logged" {
  gives 0 "" msrun -w n1,n2 sh -ec "$STORE"
}

@test "debug=on logs events with node and time, but no requests" {
  run -0 msrun -w n1,n2 --muster=debug=on sh -ec "$STORE"
  logged hub "n2 has joined as node 1, with ranks 1"
  logged hub "the link to node 1 is up"
  logged n2 "rank 1 exited with code 0"
  expect_no_text key0
}

@test "debug=trace logs each request by rank, and never a value or the step's secret" {
  run -0 msrun -w n1,n2 --muster=debug=trace sh -ec "$STORE"'; exec "$0" >/dev/null' "$PROGRAMS/mpi_hello.mpich"
  logged n2 'rank 1: libmuster put "key1"'
  logged n1 'rank 0: PMI-1 barrier_in'
  expect_no_text hidden-value
  expect "no long hexadecimal string" lacks "$(sed -E 's/[0-9a-fA-F]{32}/LONG-HEX/' <<<"$output")" LONG-HEX
}

@test "debug=on says why a connection to an agent was refused" {
  run -0 msrun -w n1,n2 --muster=debug=on,env=none,ports=21700 bash -ec 'muster fence
    [ $MUSTER_RANK = 0 ] || { exec 9<>/dev/tcp/10.77.1.2/21700; echo GET >&9; cat <&9 || true; }
    muster fence'
  logged n1 "refused a connection from 10.77.1.3.*: the other end is not muster"
}
