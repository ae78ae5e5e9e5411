# shellcheck shell=bash
# Shared by every bats file. PREFIX is an installed muster, and PROGRAMS has the test programs.

bats_require_minimum_version 1.5.0

TESTS=$(dirname "${BASH_SOURCE[0]}")
export TESTS PATH=${PREFIX:?}/bin:$PATH

# A command as the ordinary user, which cannot hang the suite.
as_user() {
  setpriv --reuid=nobody --regid=nogroup --clear-groups env HOME="$LAB/work" USER=nobody \
    timeout --kill-after=3 "${TIME_LIMIT:-60}" "$@"
}

# srun with muster, as the ordinary user.
msrun() { as_user srun --quiet --mpi=muster "$@"; }

# on_terminal INPUT COMMAND...: as the ordinary user, with a terminal into which INPUT is typed.
on_terminal() {
  printf %s "$1" | as_user python3 -c 'import pty, sys; sys.exit(pty.spawn(sys.argv[1:]) >> 8)' "${@:2}" |
    tr -d '\r'
  return "${PIPESTATUS[1]}"
}

# Each checks the latest `run`, and shows it on failure.
# shellcheck disable=SC2154
expect() {
  local what=$1
  shift
  "$@" || {
    printf 'expected %s\nstatus: %s\noutput:\n%s\n%s\n' "$what" "$status" "$output" "${stderr:-}"
    return 1
  }
}
contains() { [[ $1 == *"$2"* ]]; }
lacks() { [[ $1 != *"$2"* ]]; }
expect_status() { expect "status $1" test "$status" -eq "$1"; }
expect_output() { expect "output: $1" test "$output" = "$1"; }
expect_sorted() { expect "these lines in any order: $1" test "$(sort <<<"$output")" = "$(sort <<<"$1")"; }
expect_text() { expect "the text: $1" contains "$output" "$1"; }
expect_no_text() { expect "no text: $1" lacks "$output" "$1"; }

# Deals the tasks out evenly. Left alone, Slurm fills the first node's many CPUs.
spread() { msrun --overcommit "$@"; }

# passes COUNT COMMAND...: the command succeeds, and each of COUNT ranks prints only "ok".
passes() {
  local count=$1
  shift
  run "$@"
  expect_output "$(repeated "$count" ok)"
  expect_status 0
}

# gives STATUS OUTPUT COMMAND...: exactly this status, and these lines in any order.
gives() {
  local wanted_status=$1 wanted_lines=$2
  shift 2
  run "$@"
  expect_sorted "$wanted_lines"
  expect_status "$wanted_status"
}

needs_exit_codes() {
  printf '6.15\n%s\n' "$(uname -r)" | sort -VC || skip "before Linux 6.15, a shell can hide a program's exit code"
}

needs_breakpoints() {
  (($(</proc/sys/kernel/perf_event_paranoid) <= 2)) || skip "breakpoints need kernel.perf_event_paranoid=2 or less"
}

lines_of() { printf '%s\n' "$@"; }

# repeated COUNT LINE
repeated() { for _ in $(seq "$1"); do echo "$2"; done; }

# A condition that something already under way will bring about.
eventually() {
  for _ in $(seq 600); do
    if "$@"; then return 0; fi
    sleep 0.05
  done
  echo "never came true: $*"
  return 1
}

# What `muster check` prints, without the step's name and the times.
without_particulars() { sed -E 's/^step [^:]+: //; s/ +ok +[0-9.]+ ms$/: ok/' <<<"$output"; }

# expect_check LINE...: `muster check` printed this layout, and passed.
expect_check() {
  expect_status 0
  output=$(without_particulars)
  expect_output "$(lines_of "$@" \
    {"put, fence, get","publish, fetch",allgather,split,allreduce,PMI}": ok")"
}

# in_other_lab [LAB_OPTION...] FUNCTION: runs a function in a cluster of its own, of two nodes.
in_other_lab() {
  timeout --signal=KILL "${LAB_TIME_LIMIT:-120}" "$TESTS/lab" --nodes 2 --muster "$PREFIX" --share "$TESTS" \
    --share "$PROGRAMS" "${@:1:$#-1}" bash -c "$(declare -f); ${*: -1}"
}

# The rest change the network, and so are for use inside in_other_lab.

# is_up NODE INTERFACE
is_up() { [[ $(ip -n "$1" link show "$2") == *"state UP"* ]]; }

# plug NODE INTERFACE ADDRESS BRIDGE: connects the node to a bridge on `head`, made if need be.
plug() {
  [ -n "$(ip -br link show "$4" 2>/dev/null)" ] || ip link add "$4" up type bridge
  ip link add "$1$2" up master "$4" type veth peer name "$2" netns "$1"
  if [[ $3 == *:* ]]; then ip -n "$1" address add "$3" dev "$2" nodad; else ip -n "$1" address add "$3" dev "$2"; fi
  ip -n "$1" link set "$2" up
  eventually is_up "$1" "$2"
}

# add_dead_end NODE INTERFACE ADDRESS: it is up, and leads to no other node.
add_dead_end() { plug "$1" "$2" "$3" "b$1$2"; }

# resolve_own_names_to_loopback NODE...: each sees itself at 127.0.1.1, as Debian installs it.
resolve_own_names_to_loopback() {
  local node
  for node; do
    sed "s/.* $node\$/127.0.1.1 $node/" /etc/hosts >"$LAB/hosts.$node"
    nsenter --mount --target "$(cat "$LAB/$node.pid")" mount --bind "$LAB/hosts.$node" /etc/hosts
  done
}

# start COMMAND...: in the background, until `finish` collects its output and status as `run` does.
start() {
  "$@" >started.out 2>&1 3>&- &
  started=$!
}

finish() {
  status=0
  wait "$started" || status=$?
  output=$(<started.out)
}
