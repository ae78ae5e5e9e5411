#!/usr/bin/env bats
# Steps under cgroup v2, with memory limits and a private /tmp for each job.
# shellcheck disable=SC2016

load ../cluster/faults

no_step_has_a_process() { ! grep -qs '^populated 1' /sys/fs/cgroup/n?/system.slice/*/*/step_*/cgroup.events; }
no_file_is_left() {
  local slurmd
  for slurmd in $(pgrep -x slurmd); do
    [ -z "$(find "/proc/$slurmd/root"/{tmp,var/tmp,dev/shm} -name 'muster-*')" ] || return
  done
}
nothing_is_left() { eventually no_daemon_is_left && eventually no_step_has_a_process && no_file_is_left; }

start_idle_ranks() {
  start msrun -N2 sh -c 'muster fence; ls -d /dev/shm/muster-* >up.$MUSTER_RANK; exec sleep 150'
  eventually have_files 2 up.
}

@test "the agent is in the step's cgroup; nothing is left after the step" {
  gives 0 "$(repeated 2 step_0/user/task_)" msrun -N2 sh -c \
    'muster fence; grep -o "step_.*_" /proc/$(pgrep -x muster-agent)/cgroup; muster fence'
  nothing_is_left
}

@test "MPI programs run" {
  for mpi in mpich openmpi; do
    gives 0 "size 2, nodes [0] [1], sum 1" msrun -N2 "$PROGRAMS/mpi_cases.$mpi" world
  done
  nothing_is_left
}

@test "nothing is left after a cancel" {
  start_idle_ranks
  scancel --partition=all
  finish
  nothing_is_left
}

# The stopped agent cannot dial again, so the hub asks Slurm, whose answer comes from the cgroup.
@test "an agent whose connection is reset is given up only once it has died" {
  start msrun -N2 sh -c 'muster fence; touch up.$MUSTER_RANK; [ $MUSTER_RANK = 0 ] || exec sleep 150; muster fence'
  eventually have_files 2 up.
  agent=$(pids_on n2 muster-agent)
  kill -STOP "$agent"
  port=$(ss -Htlnp | awk '/muster-hub/ { sub(/.*:/, "", $4); print $4 }')
  [ -n "$(ss -HtnK sport = "$port" dst 10.77.1.3)" ]
  eventually grep -q "no answer from n2" started.out
  run -1 grep "is gone" started.out
  kill -KILL "$agent"
  finish
  expect_text "muster: fence 2 cannot complete: the agent on n2 is gone, and with it rank 1"
}

@test "nothing is left after a requeue" {
  job=$(as_user sbatch --parsable --requeue -N2 -o job.out \
    --wrap 'srun --mpi=muster sh -c "muster fence; touch up.\$MUSTER_RANK; exec sleep 150"')
  eventually have_files 2 up.
  scontrol requeue "$job"
  nothing_is_left
}

@test "a rank that the out-of-memory killer ends is named with that cause, bare or behind a shell" {
  grow='muster fence; [ $MUSTER_RANK = 1 ] || exec muster fence; '
  run -137 msrun -N2 --mem=60 sh -c "$grow exec tail /dev/zero"
  expect_verdict "fence 2 cannot complete: rank 1 on n2 was killed by the out-of-memory killer"
  run -137 msrun -N2 --mem=60 sh -c "$grow tail /dev/zero; exit"
  expect_verdict "fence 2 cannot complete: rank 1 on n2 lost a process to the out-of-memory killer and exited with code 137"
  run -137 msrun -N2 --mem=60 sh -c "$grow kill -KILL \$\$"
  expect_verdict "fence 2 cannot complete: rank 1 on n2 was killed by signal 9 (Killed)"
}

@test "after a verdict, a program behind a shell gets SIGTERM, which Slurm sends only to the shell" {
  saver='trap "touch saved; exit" TERM; muster fence & touch up; while :; do sleep 0.2; done'
  run -3 msrun --muster=grace=60 -N2 sh -c \
    'if [ $MUSTER_RANK = 0 ]; then sh -c "$0"; :; else until [ -e up ]; do sleep 0.2; done; exit 3; fi' "$saver"
  expect_text "muster: fence 1 cannot complete: rank 1 on n2 exited with code 3"
  expect "the handler to have run" test -e saved
  nothing_is_left
}

@test "a suspension of twice the warning's time gives no warning" {
  start msrun --muster=warn=20,timeout=20 -N2 sh -c 'muster fence; touch up.$MUSTER_RANK
    [ $MUSTER_RANK = 0 ] || until [ -e go ]; do sleep 0.2; done; muster fence'
  eventually have_files 2 up.
  job=$(squeue --noheader --format=%A)
  scontrol suspend "$job"
  sleep 40
  scontrol resume "$job"
  touch go
  finish
  expect_output ""
  expect_status 0
}

# bats test_tags=new-slurm
@test "under --wait-for-children, a crash of a node's first rank is named" {
  [[ $(srun --help) == *wait-for-children* ]] || skip "this Slurm has no --wait-for-children"
  run -139 msrun --wait-for-children -N2 sh -c 'muster fence; [ $MUSTER_RANK = 0 ] || kill -SEGV $$; exec muster fence'
  expect_verdict "fence 2 cannot complete: rank 1 on n2 was killed by signal 11 (Segmentation fault)"
  nothing_is_left
}

@test "under ptrace_scope=1, muster stacks shows a task's own process, and says what to allow for another" {
  start msrun -N2 sh -c 'touch up.$MUSTER_RANK; [ $MUSTER_RANK = 1 ] || exec sleep 150; sleep 150; :'
  eventually have_files 2 up.
  sleep 3
  run -0 as_user muster stacks
  expect "a stack" grep -q '(0 on n1)  .*nanosleep' <<<"$output"
  expect_text "(1 on n2)  sleep, asleep in the kernel's"
  expect_text "have the task exec the program, or set kernel.yama.ptrace_scope=0"
}
