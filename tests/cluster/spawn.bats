#!/usr/bin/env bats
# Spawning, with Open MPI 4 and libpmi2. Debian's MPICH cannot spawn under any launcher.
# shellcheck disable=SC2016

load faults
load ../mpi
load ../spawn

SPAWNS=$PROGRAMS/spawns.openmpi

no_child_is_left() { ! pgrep -r D,R,S,T '^(spawns|muster-)' >/dev/null; }

@test "spawn: parents and children merge, disconnect and reconnect" { with_spawns merges_and_reconnects openmpi; }

@test "spawn: children spawn in turn" { with_spawns spawns_in_turn openmpi; }

@test "spawn: muster run spawns too" { with_spawns spawns_without_slurm openmpi; }

@test "spawn: several programs get their arguments, directory, host and environment" {
  with_spawns spawns_several_programs openmpi
}

@test "spawn: a missing program, too many processes and a foreign host are refused, with the reason" {
  with_spawns refuses_bad_requests openmpi
}

@test "spawn: a child that crashes, or never initializes, is named with its parent" {
  with_spawns names_a_failing_child openmpi
}

@test "spawn: MPI_UNIVERSE_SIZE is the job's number of CPUs" {
  for mpi in mpich openmpi; do
    gives 0 4 msrun -n1 -c4 "$PROGRAMS/spawns.$mpi" universe
    gives 0 6 as_user salloc --quiet -N2 --ntasks-per-node=3 srun --mpi=muster -N1 -n1 "$PROGRAMS/spawns.$mpi" universe
  done
}

@test "spawn: srun waits for a child that outlives its parent" {
  gives 0 "$(lines_of "2 processes" "the child has finished")" msrun -n1 "$SPAWNS" outlives
}

@test "spawn: status and stacks show the children, and cancelling the parent's step leaves none" {
  start as_user salloc --quiet -w n1 sh -c 'srun --mpi=muster "$0" hold; touch ended; sleep 50' "$SPAWNS"
  eventually test -e up.child
  job=$(squeue --noheader --format=%A)
  for command in status stacks; do
    run -0 as_user muster $command "$job.0"
    expect_text "step $job.1: 3 ranks on 1 node, spawned by rank 0 on n1 of step $job.0"
  done
  expect_text "< as_child"
  scancel "$job.0"
  eventually test -e ended
  eventually no_child_is_left
}

@test "spawn: a parent's death ends its children" {
  run -137 as_user salloc --quiet -w n1 sh -c 'srun --mpi=muster "$0" parent-dies; code=$?; pgrep spawns; exit $code' "$SPAWNS"
  expect_first_named "muster: rank 0 on n1 was killed by signal 9 (Killed) without finalizing"
  expect "no process" test -z "$(grep '^[0-9]' <<<"$output")"
}

@test "spawn: libpmi2 spawns with keys, up to the limit of depth, and a child's exit code is srun's" {
  cat >spawner.py <<'SCRIPT'
#!/usr/bin/python3
import ctypes as c, os, sys
class Info(c.Structure):
    _fields_ = [("unused", c.c_int * 3), ("next", c.c_void_p), ("key", c.c_char_p), ("value", c.c_char_p)]
pmi = c.CDLL("libpmi2.so.0")
spawned, size, rank, application, length = (c.c_int() for _ in range(5))
assert pmi.PMI2_Init(*map(c.byref, (spawned, size, rank, application))) == 0
text = c.create_string_buffer(b"0", 1025)
assert not spawned.value or pmi.PMI2_KVS_Get(None, -1, b"depth", text, 1025, c.byref(length)) == 0
depth = int(text.value)
one = lambda kind, value: (kind * 1)(value)
failed = pmi.PMI2_Job_Spawn(1, one(c.c_char_p, sys.argv[0].encode()), one(c.c_int, 0), one(c.c_void_p, None), one(c.c_int, 1),
    None, None, 1, one(c.POINTER(Info), c.pointer(Info(key=b"depth", value=b"%d" % (depth + 1)))), text, 1025, one(c.c_int, 0))
pmi.PMI2_Finalize()
sys.exit(7 if depth == 16 else 0)
SCRIPT
  chmod +x spawner.py
  run -7 msrun -n1 ./spawner.py
  expect_text "cannot spawn: spawns may be nested only 16 deep"
}
