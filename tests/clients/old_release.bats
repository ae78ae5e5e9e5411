#!/usr/bin/env bats
# Programs built on the oldest release, with its libraries, against the current daemons.
# shellcheck disable=SC2016

load ../helpers

export OLD=$TESTS/../build/old-release CLIENTS=$TESTS/../build/clients

@test "old release: a C and a C++ program on the old libmuster work with the current daemons" {
  run -0 ldd "$OLD/programs/wire_up"
  expect_text build/old-release/prefix/lib/libmuster.so
  run -0 msrun -N2 --ntasks-per-node=2 "$OLD/programs/wire_up"
  expect_text "sum of [1, rank, rank^2]: [4, 6, 14]"
  gives 0 "hello from 3; 2 ranks on this node" msrun -N2 --ntasks-per-node=2 "$OLD/programs/neighbours"
}

@test "old release: the old libpmi and libpmi2 give the same results as the current ones" {
  for library in pmi pmi2; do
    run -0 msrun -N2 --ntasks-per-node=2 env LD_LIBRARY_PATH="$PREFIX/lib/muster/compat" \
      "$OLD/programs/${library}_library_cases" muster exchange
    expect "some output" test -n "$output"
    gives 0 "$output" msrun -N2 --ntasks-per-node=2 env LD_LIBRARY_PATH="$OLD/prefix/lib/muster/compat" \
      "$OLD/programs/${library}_library_cases" muster exchange
  done
}

@test "old release: the old wheel passes its own tests of the API and of muster://" {
  export PYTHONPATH=$OLD/package TIME_LIMIT=200
  passes 3 spread -N2 -n3 "$CLIENTS/torch/bin/python" "$OLD/source/tests/clients/python_cases.py" api
  run -0 msrun -N2 "$CLIENTS/torch/bin/python" "$OLD/source/tests/clients/torch_cases.py" url_twice
  expect "two ranks that are ok" test "$(grep -cx ok <<<"$output")" -eq 2
}
