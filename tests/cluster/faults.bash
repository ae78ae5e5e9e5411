# shellcheck shell=bash
# For the tests of steps that go wrong, or only seem to.
# shellcheck disable=SC2034,SC2154

load ../helpers

shopt -s extglob

setup() { cd "$(as_user mktemp -d -p "$LAB/work")" || return; }

# A test that fails half-way must not leave its step to the next.
teardown() { scancel --signal=KILL --partition=all && eventually no_job_is_left; }

# Eight ranks, two to a node. Rank 5, on n3, runs the first script and the others the second.
step() {
  run msrun "${@:3}" -N4 --ntasks-per-node=2 sh -c "if [ \$MUSTER_RANK = 5 ]; then $1; else $2; fi"
}

# The only line from muster on srun's stderr. What it says of the other ranks depends on their timing.
expect_verdict() {
  local said
  said=$(grep '^muster: ' <<<"$output" | grep -v "this node's muster agent is gone" || true)
  expect "one verdict: $1" test "${said%%; @([1-7] rank|rank)*}" = "muster: $1" -a "$(wc -l <<<"$said")" -eq 1
}

# have_files COUNT PREFIX
have_files() { [ "$(compgen -G "$2*" | wc -l)" -eq "$1" ]; }

# pids_on NODE PROGRAM
pids_on() {
  ip netns pids "$1" | xargs ps -o pid=,comm= -p | awk -v name="$2" '$2 == name { print $1 }'
}

no_daemon_is_left() { ! pgrep -r D,R,S,T ^muster- >/dev/null; }
no_job_is_left() { [ -z "$(squeue --noheader)" ]; }
no_agent_is_left() { ! pgrep -r D,R,S,T -x muster-agent >/dev/null; }
