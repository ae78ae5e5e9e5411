#!/usr/bin/env bats
# The drop-in libpmi and libpmi2. The programs are linked against Slurm's libraries, and each checks
# that it has loaded the one that its first argument names.
# shellcheck disable=SC2016,SC2030,SC2031

load ../helpers

COMPAT=$PREFIX/lib/muster/compat
EVEN="-N2 -n4 --ntasks-per-node=2"
UNEVEN="-N2 -n4 -m plane=3"
CYCLIC="-N3 -n6 --ntasks-per-node=2 -m cyclic"

# dropped_in LIBRARY CASE [LAYOUT]
dropped_in() {
  # shellcheck disable=SC2086
  run msrun ${3:-$EVEN} env LD_LIBRARY_PATH="$COMPAT" "$PROGRAMS/$1_library_cases" muster "$2"
}

# passes LIBRARY CASE [LAYOUT]
passes() {
  dropped_in "$@"
  expect_status 0
}

# like_slurm LIBRARY CASE [LAYOUT]
like_slurm() {
  local plugin=pmi2 stock
  [ "$1" = pmi2 ] || plugin=none
  # shellcheck disable=SC2086
  run as_user srun --quiet --mpi=$plugin ${3:-$EVEN} "$PROGRAMS/$1_library_cases" slurm "$2"
  expect_status 0
  expect "some output" test -n "$output"
  stock=$output
  passes "$@"
  diff <(sort <<<"$stock") <(sort <<<"$output")
}

like_slurm_on_every_layout() {
  local layout
  for layout in "$EVEN" "$UNEVEN" "$CYCLIC"; do like_slurm "$@" "$layout"; done
}

# alone LIBRARY CASE
alone() { run as_user env LD_LIBRARY_PATH="$COMPAT" "$PROGRAMS/$1_library_cases" muster "$2"; }

exports() { nm -D --defined-only "$1" | cut -d' ' -f2-; }

@test "the drop-in libpmi and libpmi2 export Slurm's symbols, and need only the C and C++ runtimes" {
  for library in pmi pmi2; do
    slurms=$(ldd "$PROGRAMS/${library}_library_cases" | awk "/lib$library.so.0/ { print \$3 }")
    diff <(exports "$slurms" | grep ' PMI[2X]\?_[A-Z]') <(exports "$COMPAT/lib$library.so.0")
    run objdump -p "$COMPAT/lib$library.so.0"
    expect "its name" grep -q "SONAME *lib$library.so.0$" <<<"$output"
    run grep -Ev 'libc\.|libm\.|libstdc\+\+|libgcc_s|ld-linux' <(grep NEEDED <<<"$output")
    expect_output ""
  done
}

@test "libpmi: sizes, ids, lengths and cliques match those of Slurm's library" {
  like_slurm_on_every_layout pmi facts
  expect_text "0: clique[1] is 3"
}

@test "libpmi: every rank gets every key" { like_slurm_on_every_layout pmi exchange; }

@test "libpmi: iteration gives the same keys as Slurm's library" {
  like_slurm_on_every_layout pmi iteration
  expect_text "0: after the barrier it has a5=5"
}

@test "libpmi: key spaces are made, kept apart and destroyed as in Slurm" {
  like_slurm pmi private_spaces
}

@test "libpmi: ranks can share a key space, and a second program gets fresh ones" {
  run msrun -N3 -n5 env LD_LIBRARY_PATH="$COMPAT" \
    sh -ec '"$0" muster shared_spaces; "$0" muster shared_spaces' "$PROGRAMS/pmi_library_cases"
  expect_status 0
}

@test "libpmi: a key keeps its first value, as in Slurm" {
  like_slurm pmi duplicates
  expect_text "0: in one barrier: first"
  expect_text "1: in two barriers: first"
  like_slurm pmi rivals
  expect_text "1: sees 1"
}

@test "libpmi: with SLURM_PMI_KVS_DUP_KEYS a put replaces the value" {
  export SLURM_PMI_KVS_DUP_KEYS=1
  # Slurm's own answer varies when a barrier brings several values, so this one is spelled out.
  passes pmi duplicates
  expect_sorted "$(printf '%s: second\n' '0: at once' {0..3}': in '{'one barrier','two barriers'})"
  passes pmi rivals
  expect_sorted "$(printf '%s: sees 3\n' 0 1 2 3)"
}

@test "libpmi: invalid calls get the same error codes as from Slurm's library" { like_slurm pmi mistakes -n1; }

@test "libpmi: options are parsed as by Slurm" { like_slurm pmi options -n1; }

@test "libpmi: a second program in a task can use the first one's keys again" {
  run msrun -N2 -n4 env LD_LIBRARY_PATH="$COMPAT" \
    sh -ec 'TURN=a "$0" muster turn; TURN=b "$0" muster turn' "$PROGRAMS/pmi_library_cases"
  expect_status 0
  expect_sorted "$(printf '%s\n' {0..3}': turn '{a,b})"
}

@test "libpmi: names are published, looked up and unpublished" { passes pmi names; }

@test "libpmi: PMI_FANOUT sets the fanout of the agents' tree" {
  # The first node's agent has a link to the hub and one to each child.
  local script='"$0" muster exchange >/dev/null
    [ "$SLURM_PROCID" != 0 ] || ss -Htnp state established | grep -c muster-agent
    muster fence'
  for fanout in 1 3; do
    PMI_FANOUT=$fanout run msrun -N4 -n4 env LD_LIBRARY_PATH="$COMPAT" \
      sh -ec "$script" "$PROGRAMS/pmi_library_cases"
    expect_status 0
    expect_output $((fanout + 1))
  done
}

@test "libpmi2: sizes, ids and job attributes match those of Slurm's library" { like_slurm pmi2 facts "$UNEVEN"; }

@test "libpmi2: every rank gets every key" { like_slurm_on_every_layout pmi2 exchange; }

@test "libpmi2: node attributes are as in Slurm" {
  like_slurm_on_every_layout pmi2 node_attributes
  expect_text "5: the leader is 2"
}

@test "libpmi2: PMIX_Ring gives the same neighbours as Slurm's library" { like_slurm_on_every_layout pmi2 ring; }

@test "libpmi2: the name service is as in Slurm" { like_slurm pmi2 names; }

@test "libpmi2: a put replaces the value, whatever the job's SLURM_PMI_KVS_NO_DUP_KEYS says" {
  like_slurm pmi2 duplicates
  export SLURM_PMI_KVS_NO_DUP_KEYS=1
  like_slurm pmi2 duplicates
  expect_text "3: round 1"
}

@test "libpmi2: an abort of one rank leaves the others running" {
  passes pmi2 abort_alone
  expect_text "only me"
  expect_text "0: goes on"
}

@test "libpmi and libpmi2: the process mapping follows the layout" {
  for library in pmi pmi2; do
    passes $library mapping "$UNEVEN"
    expect_output "0: application 0 of (vector,(0,1,3),(1,1,1))"
    passes $library mapping "$CYCLIC"
    expect_output "0: application 0 of (vector,(0,3,1),(0,3,1))"
  done
}

@test "libpmi and libpmi2: the longest value round-trips, and nothing is truncated" {
  passes pmi bounds
  passes pmi2 bounds
}

@test "libpmi and libpmi2: several threads can call at once" {
  passes pmi threads
  passes pmi2 threads
}

@test "libpmi and libpmi2: a get makes no system call, whether or not the key exists" {
  passes pmi quiet_get
  passes pmi2 quiet_get
  # The system-call filter works: Slurm's libpmi2, whose get makes system calls, dies of SIGSYS.
  run as_user srun --quiet --mpi=pmi2 -n1 "$PROGRAMS/pmi2_library_cases" slurm quiet_get
  expect_status 159
}

@test "libpmi and libpmi2: they work without PMI_FD, and share keys with libmuster and PMI_FD clients" {
  run msrun -N2 -n2 bash -ec 'muster put shell "from the shell"; muster fence
    for library in pmi pmi2; do
      LD_LIBRARY_PATH=$0 "$1/${library}_library_cases" muster relay {PMI_FD}>&-
    done
    muster fence
    echo "cmd=get key=pmi2-0" >&$PMI_FD
    head -n1 <&$PMI_FD' "$COMPAT" "$PROGRAMS"
  expect_status 0
  expect_text "value=from the shell libpmi libpmi2"
}

@test "libpmi and libpmi2: an abort ends the step with its code and message" {
  for library in pmi pmi2; do
    TIME_LIMIT=20 dropped_in $library abort
    expect_status 7
    expect_text "out of luck"
  done
}

@test "libpmi and libpmi2: a spawn fails at once and says why" {
  for library in pmi pmi2; do
    TIME_LIMIT=20 passes $library spawn -n1
    expect_text "drop-in libraries do not spawn processes"
  done
}

@test "libpmi and libpmi2: with no launcher, a program is a world of one rank" {
  for name in pmi:{exchange,iteration,private_spaces,shared_spaces,names,bounds,threads} \
    pmi2:{exchange,node_attributes,ring,names,bounds}; do
    alone "${name%:*}" "${name#*:}"
    expect_status 0
  done
  for library in pmi pmi2; do
    alone $library mapping
    expect_output "0: application 0 of (vector,(0,1,1))"
    alone $library abort
    expect_status 7
    expect_text "out of luck"
  done
}

@test "libpmi and libpmi2: in a step of several tasks without muster, init fails and names --mpi=muster" {
  for library in pmi pmi2; do
    run as_user srun --quiet --mpi=pmi2 -n2 env LD_LIBRARY_PATH="$COMPAT" \
      "$PROGRAMS/${library}_library_cases" muster exchange
    expect_status 1
    expect_text "add --mpi=muster to srun"
  done
}
