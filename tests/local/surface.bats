#!/usr/bin/env bats
# The released interface must not change. Add lines to surface.txt, but change none.

# bats file_tags=release

load local

setup_file() { python3 "$BATS_TEST_DIRNAME/surface.py" >"$BATS_FILE_TMPDIR/surface"; }

# only_in FILE OTHER
only_in() { grep -vxFf "$2" "$1"; }

@test "no function, constant, option, setting or variable in surface.txt has been removed or changed" {
  gives 1 "" only_in "$BATS_TEST_DIRNAME/surface.txt" "$BATS_FILE_TMPDIR/surface"
}

@test "every public function, constant, option, setting and variable is listed in surface.txt" {
  gives 1 "" only_in "$BATS_FILE_TMPDIR/surface" "$BATS_TEST_DIRNAME/surface.txt"
}
