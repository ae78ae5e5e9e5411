#!/usr/bin/env bats
# PMI-1 on the wire and through MPICH, and PMI-2 through Slurm's own libpmi2.
# shellcheck disable=SC2016

load ../helpers

pmi1() { spread -N3 -n5 -m cyclic "$TESTS/programs/pmi1_cases.py" "$1"; }
pmi2() { spread -N3 -n5 -m cyclic "$PROGRAMS/pmi2_cases" "$1"; }

@test "PMI-1: a get after a barrier finds what was put" { passes 5 pmi1 store; }
@test "PMI-1: the longest value round-trips, and a longer one is refused" { passes 5 pmi1 limits; }
@test "PMI-1: named key spaces are created, shared, listed and destroyed" { passes 5 pmi1 key-spaces; }
@test "PMI-1: names are published, looked up and unpublished" { passes 5 pmi1 names; }
@test "PMI-1: a bad command is refused, and the next is served" { passes 5 pmi1 bad-commands; }

@test "PMI-1: the store is shared with libmuster, whose longer values are never truncated" {
  gives 0 "$(lines_of ok ok hello hello)" msrun -N2 sh -ec '
    muster put short "from the shell"
    printf %01025d 0 | muster put long
    "$TESTS/programs/pmi1_cases.py" shared-store
    muster get from-pmi'
}

@test "PMI-1: an abort ends the step with its code" {
  run -17 pmi1 abort
  expect_text "muster: rank 4 on n2 aborted with code 17: out of cheese"
}

@test "MPICH finds its ranks and its nodes" {
  for layout in block cyclic; do
    gives 0 "6 ranks on 3 nodes; their numbers sum to 15" \
      spread -N3 -n6 -m $layout "$PROGRAMS/mpi_hello.mpich"
  done
}

@test "PMI-2: a get after a fence finds what was put" { passes 5 pmi2 store; }
@test "PMI-2: 1024 bytes round-trip, and 1025 are refused" { passes 5 pmi2 longest-value; }
@test "PMI-2: node attributes can be read with and without waiting" { passes 5 pmi2 node-attributes; }
@test "PMI-2: PMIX_Ring gives each rank its neighbours' values" { passes 5 pmi2 ring; }
@test "PMI-2: PMIX_Ring works with a single rank" { passes 1 msrun "$PROGRAMS/pmi2_cases" ring; }
@test "PMI-2: names are published, looked up and unpublished" { passes 5 pmi2 names; }

@test "PMI-2: the job id, universe size and process mapping are right" {
  gives 0 "$(echo "(vector,(0,3,1),(0,2,1))" && repeated 5 ok)" pmi2 job-attributes
}

@test "PMI-2: an abort ends the step with the rank's exit code" {
  run -23 pmi2 abort
  expect_text "muster: rank 4 on n2 aborted with code 23: out of cheese"
}
