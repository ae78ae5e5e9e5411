# shellcheck shell=bash
# For the tests that need no Slurm.

load ../helpers

setup() {
  unset "${!SLURM_@}" "${!PMI_@}" "${!MUSTER_@}"
  cd "$BATS_TEST_TMPDIR" || return
  : >all-errors
}

# The hub and the agents share the command's stderr, and their exit codes reach nobody.
teardown() { ! grep -E -A30 'Sanitizer|runtime error:' "$BATS_TEST_TMPDIR/all-errors"; }

# A command that cannot hang the suite, and whose stderr teardown() reads.
bounded() {
  local errors result=0
  errors=$(mktemp -p "$BATS_TEST_TMPDIR")
  timeout --kill-after=3 "${TIME_LIMIT:-60}" "$@" 2>"$errors" || result=$?
  tee -a "$BATS_TEST_TMPDIR/all-errors" <"$errors" >&2
  return "$result"
}

mrun() { bounded muster run "$@"; }
