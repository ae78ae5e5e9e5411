#!/usr/bin/env bats
# A rank is followed through its programs' connections, whatever its task does.
# shellcheck disable=SC2016

load faults
load ../mpi

# Runs Python with libmuster's C API as `muster`, and `world()` to open a handle.
with_libmuster() {
  msrun "${@:2}" python3 -c "import ctypes, os, signal, subprocess, sys, time
muster = ctypes.CDLL('$PREFIX/lib/libmuster.so')
rank = int(os.environ['MUSTER_RANK'])
def world():
    handle = ctypes.c_void_p()
    assert muster.muster_init(ctypes.byref(handle)) == 0
    return handle
first = world()
muster.muster_fence(first)
$1"
}

@test "an MPI rank's crash is named, bare, in a pipeline and in a script that goes on" {
  with_each crash_is_named mpich openmpi
}

@test "an MPI rank's crash is named under --kill-on-bad-exit, and if its forked child lives on" {
  with_each crash_is_named_under_kill_on_bad_exit mpich openmpi
  with_each crash_is_named_though_a_child_lives mpich openmpi
}

@test "an MPI rank that finalizes while the others wait for it is named with its call" {
  with_each early_finalize_is_named openmpi
}

@test "a libmuster rank's crash is named after a second handle, a muster put or a fork, bare or behind a shell" {
  needs_exit_codes
  for before in "muster.muster_finalize(world())" "subprocess.run(['muster', 'put', 'k', 'v'])" \
    "os.fork() or (os.closerange(0, 3), time.sleep(5), os._exit(0))"; do
    for wrapper in 'exec "$@"' '"$@"; exec sleep 50'; do
      run -3 with_libmuster "rank == 2 or signal.pause(); $before; os._exit(3)" "${EVEN[@]}" sh -c "$wrapper" sh
      expect_verdict "rank 2 on n2 exited with code 3 without finalizing"
    done
  done
}

@test "programs that exit with 0 and never finalize end nothing, even behind a shell" {
  gives 0 "$(repeated 4 finished)" with_libmuster "time.sleep(1.5 * (rank == 0))" \
    "${EVEN[@]}" sh -c '"$@" && echo finished' sh
}

@test "a muster command that is killed is no failure" {
  gives 0 "" with_libmuster "subprocess.run(['timeout', '0.2', 'muster', 'fetch', 'k'] if rank else ['true'])
time.sleep(1.5); muster.muster_finalize(first)" -N2
}

@test "a drop-in libpmi2 rank that finalizes and then exits with 3 ends no other rank" {
  run -3 msrun -N2 python3 -c "import ctypes, sys, time
pmi = ctypes.CDLL('$PREFIX/lib/muster/compat/libpmi2.so.0')
spawned, size, rank, application = (ctypes.c_int() for _ in range(4))
assert pmi.PMI2_Init(*map(ctypes.byref, (spawned, size, rank, application))) == 0
pmi.PMI2_KVS_Fence()
time.sleep(1.5 * (rank.value == 0))
pmi.PMI2_Finalize()
sys.exit(3) if rank.value else print('finished')"
  expect_text finished
  expect_no_text muster:
}

@test "after any signal that can be caught, an exit is named and the other ranks may save their state" {
  for signal in URG XCPU ALRM USR1; do
    rm -f up.*
    start with_libmuster "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIG$signal])
open(f'up.{rank}', 'w'); signal.sigwait([signal.SIG$signal])
if rank == 0: time.sleep(1.5); print('saved')
sys.exit(99)" -J checkpoint -N2
    eventually have_files 2 up.
    scancel --signal="$(kill -l $signal)" "$(squeue --noheader --name=checkpoint --states=R --format=%A).0"
    finish
    expect_status 99
    expect_text saved
    expect_text "muster: rank 1 on n2 exited with code 99 without finalizing; 1 rank was still running, and may go on for 10 minutes"
  done
}

@test "a running MPI program finishes and finalizes when the hub is killed" {
  for mpi in mpich openmpi; do
    rm -f up go
    start as_user sh -c 'echo $$ >srun.pid; exec srun --quiet --mpi=muster -N2 --ntasks-per-node=2 "$0" hold >up' \
      "$PROGRAMS/mpi_cases.$mpi"
    eventually test -s up
    kill -KILL "$(pgrep -x -P "$(<srun.pid)" muster-hub)"
    touch go
    finish
    expect_output "muster: the step's hub was killed by signal 9 (Killed)"
    expect_status 0
    gives 0 "$(repeated 2 "$EVEN_WORLD")" cat up
  done
}
