# shellcheck shell=bash
# Shared by every bats file. PREFIX is an installed muster, and PROGRAMS has the test programs.

bats_require_minimum_version 1.5.0

TESTS=$(dirname "${BASH_SOURCE[0]}")
export TESTS PATH=${PREFIX:?}/bin:$PATH

# A command as the ordinary user, which cannot hang the suite.
as_user() {
  setpriv --reuid=nobody --regid=nogroup --clear-groups env HOME="$LAB/work" USER=nobody \
    timeout --kill-after=3 "${PATIENCE:-60}" "$@"
}

# srun with muster, as the ordinary user.
msrun() { as_user srun --quiet --mpi=muster "$@"; }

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
