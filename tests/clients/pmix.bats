#!/usr/bin/env bats
# Raw clients on libpmix 5 and 6. The checks are in tests/pmix.bash.
# shellcheck disable=SC2016

load ../helpers
load ../pmix

CLIENTS=$TESTS/../build/clients

# with_releases CHECK...
with_releases() {
  local check client
  for client in openmpi5 pmix6; do
    export LIBPMIX=$CLIENTS/$client/lib
    LD_LIBRARY_PATH=$LIBPMIX run -0 ldd "$CASES"
    expect_text "$LIBPMIX/libpmix.so.2"
    for check; do echo "$check with $client" && $check; done
  done
}

@test "libpmix 5 and 6 get the job's data, and resolve nodes and peers" {
  with_releases uneven_job_data resolve
}

@test "libpmix 5 and 6 exchange values by fences, on demand and by refresh" {
  with_releases fences direct_modex scopes refresh
}

@test "libpmix 5 and 6 publish names, connect, construct groups and raise events" {
  with_releases names connections context_ids events
}

@test "libpmix 6.1 reads what a group's members have given it" {
  LIBPMIX=$CLIENTS/pmix6/lib pmix_case "-N2 -n4" group-info
  expect_sorted "$(lines_of 22 22 24 24)"
}

@test "ranks on libpmix 4.2, 5 and 6 read each other's values in one step" {
  passes 3 msrun -N3 -n3 bash -c 'folders=("" "$1/openmpi5/lib" "$1/pmix6/lib")
    LD_LIBRARY_PATH=${folders[MUSTER_RANK]} exec "$0" types' "$CASES" "$CLIENTS"
}
