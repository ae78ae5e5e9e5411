#!/usr/bin/env bats
# The Python package as a user installs it: from a git URL, which compiles libmuster and the extension.
# shellcheck disable=SC2016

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

@test "wheel: the installed package passes the API checks outside the checkout" {
  passes 3 timeout 60 muster run -n 3 --nodes 2 "$VENV/bin/python" "$TESTS/clients/python_cases.py" api
}

@test "wheel: one wheel serves Python 3.9 and later, and includes its types" {
  grep -qx "Tag: cp39-abi3-linux_$(uname -m)" "$VENV"/lib/*/site-packages/muster_slurm-*/WHEEL
  ls "$VENV"/lib/*/site-packages/muster/{py.typed,_native.pyi}
}

@test "wheel: libmuster neither needs nor exports a C++ runtime, so PyTorch can load its own" {
  library=$(echo "$VENV"/lib/*/site-packages/muster/libmuster.so)
  run -0 readelf --dynamic "$library"
  expect_text libc.so
  expect_no_text libstdc++
  expect_no_text libgcc_s
  gives 1 "" grep -viF muster_ <(nm --dynamic --defined-only "$library")
}

@test "wheel: the extension needs no C++ runtime and no libpython, and exports only its entry point" {
  extension=$(echo "$VENV"/lib/*/site-packages/muster/_native.abi3.so)
  run -0 readelf --dynamic "$extension"
  expect_text "[libmuster.so]"
  expect_no_text libstdc++
  expect_no_text libpython
  gives 0 PyInit__native nm --dynamic --defined-only --just-symbols "$extension"
}

@test "wheel: without Python's headers, the build names the package to install" {
  printf '%s\n' '#!/bin/bash' 'exec cc "${@/#-I*python*/-I/nonexistent}"' >cc-without-headers
  chmod +x cc-without-headers
  CC=$PWD/cc-without-headers run -1 "$VENV/bin/pip" wheel --no-cache-dir --no-deps "$URL"
  expect_text "Python.h"
  expect "the Debian package" grep -qE 'python3\.[0-9]+-dev on Debian' <<<"$output"
}

@test "wheel: without a C++ compiler, the build names the packages to install" {
  CXX=false run -1 "$VENV/bin/pip" wheel --no-cache-dir --no-deps "$URL"
  expect_text "needs g++ 11 or clang++ 14, or newer, and the headers of fmt"
}
