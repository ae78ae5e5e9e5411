#!/usr/bin/env bats
# What has been released stays. Add lines to surface.txt, but change none.

# bats file_tags=release

load local

setup_file() { python3 "$BATS_TEST_DIRNAME/surface.py" >"$BATS_FILE_TMPDIR/surface"; }

# only_in FILE OTHER
only_in() { grep -vxFf "$2" "$1"; }

@test "no function, constant, option, setting or variable has gone or changed" {
  gives 1 "" only_in "$BATS_TEST_DIRNAME/surface.txt" "$BATS_FILE_TMPDIR/surface"
}

@test "and each is on record" {
  gives 1 "" only_in "$BATS_FILE_TMPDIR/surface" "$BATS_TEST_DIRNAME/surface.txt"
}
