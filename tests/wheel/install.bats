#!/usr/bin/env bats
# The Python package as a user installs it: from a git URL, with the library compiled on the way.

load ../helpers

setup_file() {
  export VENV=$BATS_FILE_TMPDIR/venv
  unset MUSTER_WHEEL_LIBRARY PYTHONPATH "${!SLURM_@}"
  /usr/bin/python3 -m venv "$VENV"
  URL=git+file://$(git -C "$TESTS" rev-parse --show-toplevel)@$(git -C "$TESTS" rev-parse HEAD)
  export URL
  "$VENV/bin/pip" install --quiet numpy "$URL"
}

setup() { cd "$BATS_TEST_TMPDIR" || return; }

@test "it runs outside the checkout" {
  passes 3 timeout 60 muster run -n 3 --nodes 2 "$VENV/bin/python" "$TESTS/clients/python_cases.py" api
}

@test "its wheel is for any Python 3, and is typed" {
  grep -qx "Tag: py3-none-linux_$(uname -m)" "$VENV"/lib/*/site-packages/muster_slurm-*/WHEEL
  ls "$VENV"/lib/*/site-packages/muster/py.typed
}

@test "its library neither needs nor offers a C++ runtime, which leaves that choice to torch" {
  library=$(echo "$VENV"/lib/*/site-packages/muster/libmuster.so)
  run -0 readelf --dynamic "$library"
  expect_text libc.so
  expect_no_text libstdc++
  expect_no_text libgcc_s
  gives 1 "" grep -viF muster_ <(nm --dynamic --defined-only "$library")
}

@test "without a compiler, the build says what it needs" {
  CXX=false run -1 "$VENV/bin/pip" wheel --no-cache-dir --no-deps "$URL"
  expect_text "needs g++ 11 or clang++ 14, or newer, and the headers of fmt"
}
