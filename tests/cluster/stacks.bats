#!/usr/bin/env bats
# muster stacks and watch=on, with native programs.
# shellcheck disable=SC2016

load faults
load ../mpi
load ../hangs

@test "stacks: a rank that is stuck stands out from those that wait in MPI, behind a pipeline" {
  with_hangs stuck_rank_stands_out mpich openmpi
}

# About one look in twenty finds a rank in a PLT entry.
@test "stacks: ranks that spin in MPI have their whole stacks, wherever they are stopped" {
  start_hangs "" "$PROGRAMS/hangs.openmpi" loader
  eventually stacks_show ' 2 different stacks$'
  for _ in $(seq 60); do
    run -0 as_user muster stacks
    expect_line '3 ranks .* MPI_Allreduce < exchange '
  done
  touch go
  finish
  expect_status 0
}

@test "stacks: --full has every thread, --json is JSON, and only the job's user and root may ask" {
  start_hangs "" "$PROGRAMS/hangs.openmpi" loader
  run -0 as_user muster stacks --full
  expect_line '^    main thread:$'
  expect_line '^      _start \(hangs.openmpi\)$'
  expect_line '^    thread '
  run -0 muster stacks --json "$(squeue --noheader --format=%A)"
  gives 0 "4 ['0-1,3', '2'] n2" python3 -c 'import json, sys; step, = json.loads(sys.argv[1])["steps"]
print(step["size"], [one["ranks"] for one in step["stacks"]], step["stacks"][1]["examples"][0]["node"])' "$output"
  run -1 setpriv --reuid=daemon --regid=daemon --clear-groups muster stacks
  expect_output "muster: you have no running step that uses muster"
}

@test "stacks: a node that has no part of the step asks through srun" {
  start_hangs "" "$PROGRAMS/hangs.mpich" loader
  run -0 nsenter --net=/run/netns/n4 setpriv --reuid=nobody --regid=nogroup --clear-groups muster stacks
  expect_line '1 rank \(2 on n2\) .*next_batch'
}

@test "stacks: a name with control characters and quotes stays text" {
  cp /bin/sleep $'a"\e[2J\\b'
  start msrun -n1 $'./a"\e[2J\\b' 50
  eventually stacks_show 'nanosleep'
  expect_text 'a"\x1b[2J'
  run -0 as_user muster stacks --json
  run -0 python3 -c 'import json, sys; print(json.loads(sys.argv[1])["steps"][0]["stacks"][0]["summary"])' "$output"
  expect_text 'a"\x1b[2J'
}

@test "stacks: taking STACKS (50) in a row, and killing the command, harms no MPI program" {
  TIME_LIMIT=900 start_hangs "" env OMPI_MCA_mpi_yield_when_idle=1 "$PROGRAMS/hangs.openmpi" busy
  step=$(squeue --noheader --format=%A).0
  for turn in $(seq "${STACKS:-50}"); do
    if ((turn % 5 == 0)); then timeout -s KILL 0.0$((turn % 9 + 1)) muster stacks --full "$step" || true; else muster stacks "$step"; fi
  done >/dev/null
  touch go
  finish
  expect_output "$(repeated 4 "0 wrong")"
}

@test "stacks: a process that ends during a look is left out" {
  start msrun -n1 sh -c 'touch up.0; until [ -e go ]; do sleep 0.002; done'
  eventually have_files 1 up.
  step=$(squeue --noheader --format=%A).0
  for _ in $(seq 40); do muster stacks "$step"; done >looks
  touch go
  finish
  run -1 grep -E "No such (file|process)|it has ended" looks
}

@test "stacks: a call that a stop would interrupt is not interrupted" {
  start msrun -n1 python3 -c 'import ctypes, os
libc = ctypes.CDLL(None); open("up.0", "w")
print(libc.epoll_wait(libc.epoll_create1(0), ctypes.create_string_buffer(16), 1, 2000))'
  eventually stacks_show 'epoll_wait'
  expect_text "for Python frames, \`pip install py-spy\`"
  finish
  expect_output 0
}

@test "watch: a rank in its loader, in another call, or stopped, is named" {
  needs_breakpoints
  with_hangs loader_is_named mpich
  hang_is_named other-call "$PROGRAMS/hangs.openmpi"
  expect_line '1 rank \(2 on n2\) +MPI_Recv < main'
  hang_is_named stopped "$PROGRAMS/hangs.openmpi"
  expect_line '1 rank \(2 on n2\) +stopped: '
}

@test "watch: warn prints the stacks, status shows the wait, and the step goes on" {
  needs_breakpoints
  start_hangs watch=on,warn=1,report=report.json "$PROGRAMS/hangs.openmpi" loader
  eventually grep -q next_batch started.out
  run -0 as_user muster status
  expect_text "MPI_Allreduce: "
  touch go
  finish
  expect_status 0
  expect_first_named "muster: rank 2 on n2 is not with the rest: ranks 0-1,3 have waited 1 s in MPI_Allreduce"
  grep -q '"outcome":"completed".*next_batch' report.json
}

@test "watch: a healthy loop that is in one allreduce at every look is never reported" {
  needs_breakpoints
  with_hangs healthy_loop_is_left_alone openmpi
}

@test "after a signal, the step ends once every survivor is seen waiting" {
  with_hangs waiting_survivors_end_the_step mpich
}
