#!/usr/bin/env bats
# `muster run` as a launcher.
# shellcheck disable=SC2016

load local

where='echo "$MUSTER_RANK/$MUSTER_SIZE on $MUSTER_NODE as $MUSTER_LOCAL_RANK"'

# Starts two ranks on two nodes. Each runs SCRIPT, which must make the file ready.RANK.
start_step() {
  timeout --foreground --signal=KILL 60 env --default-signal muster run -n 2 --nodes 2 \
    bash -c 'echo "$PPID" >"launcher.$MUSTER_RANK"; '"$1" >printed 2>>all-errors 3>&- &
  job=$!
  eventually test -e ready.0 -a -e ready.1
  launcher=$(<launcher.0)
}

finish_step() {
  status=0
  wait "$job" || status=$?
  output=$(<printed)
}

none_running() { ! ps -o stat= -p "$1" | grep -qv '^Z'; }

@test "muster run lays ranks out in blocks, or cyclically" {
  gives 0 "$(lines_of "0/3 on 0 as 0" "1/3 on 0 as 1" "2/3 on 1 as 0")" \
    mrun -n 3 --nodes 2 sh -c "$where"
  gives 0 "$(lines_of "0/3 on 0 as 0" "1/3 on 1 as 0" "2/3 on 0 as 1")" \
    mrun -n 3 --nodes 2 -m cyclic sh -c "$where"
}

@test "muster run starts one agent for each node, and one hub" {
  gives 0 "$(repeated 3 muster-agent && echo muster-hub)" mrun -n 4 --nodes 3 sh -c '
    muster fence
    [ "$MUSTER_RANK" != 0 ] || ps -o comm= --ppid "$PPID" | grep ^muster-
    muster fence'
}

@test "muster run passes the program's arguments unchanged" {
  gives 0 "[-n][--help][][a b][run]" mrun printf '[%s]' -n --help '' 'a b' run
}

@test "muster run keeps stdout and stderr apart" {
  mrun -n 2 sh -c 'echo out; echo err >&2' >out 2>err
  [ "$(<out)" = "$(repeated 2 out)" ]
  [ "$(<err)" = "$(repeated 2 err)" ]
}

@test "muster run gives stdin to rank 0 only" {
  gives 0 "$(lines_of 0:typed 1: 2:)" mrun -n 3 sh -c '
    [ "$MUSTER_RANK" != 0 ] || muster fence
    echo "$MUSTER_RANK:$(cat)"
    [ "$MUSTER_RANK" = 0 ] || muster fence' <<<typed
}

@test "muster run exits with the highest of the ranks' exit codes" {
  run -7 mrun -n 3 --nodes 2 sh -c 'exit $((MUSTER_RANK == 1 ? 7 : MUSTER_RANK))'
  run -137 mrun -n 2 sh -c '[ "$MUSTER_RANK" = 0 ] || kill -KILL $$'
}

@test "muster run reports a program that cannot run once, with a shell's exit code" {
  run -127 mrun -n 3 ./absent
  expect_output "muster: cannot run \"./absent\": No such file or directory"
  touch plain
  gives 126 "muster: cannot run \"./plain\": Permission denied" mrun -n 3 ./plain
}

@test "muster run refuses more nodes than ranks, or a bad setting, before anything runs" {
  gives 1 "muster: --nodes 3 needs at least as many ranks, but -n is 2" \
    mrun -n 2 --nodes 3 echo ran
  gives 1 "muster: --muster: fanout cannot be \"0\"; it takes a number from 1 to 4096" \
    mrun --muster fanout=0 echo ran
}

@test "muster run forwards signals to every rank, and a fence still works afterwards" {
  for signal in HUP INT TERM USR1 USR2; do
    rm -f ready.*
    start_step "trap 'muster fence && echo $signal; exit 3' $signal"'
      : >"ready.$MUSTER_RANK"
      mkfifo "idle.$$"
      while :; do read -rt 0.05 <>"idle.$$"; done'
    kill -s "$signal" "$launcher"
    finish_step
    expect_output "$(repeated 2 "$signal")"
    expect_status 3
  done
}

@test "muster run exits with 128 plus the signal that ended the ranks" {
  start_step ': >"ready.$MUSTER_RANK"; exec sleep 60'
  kill -TERM "$launcher"
  finish_step
  expect_status 143
}

@test "muster run leaves no process running, not even a rank's background child" {
  run -0 mrun -n 2 --nodes 2 sh -c 'sleep 60 & muster fence; echo $!; pgrep -P $PPID; muster fence'
  expect "2 ranks, their children, 2 agents and a hub" test "$(sort -u <<<"$output" | wc -l)" = 7
  eventually none_running "${lines[*]}"
}

@test "a killed muster run leaves no rank, agent or hub running" {
  start_step ': >"ready.$MUSTER_RANK"; exec sleep 60'
  children=$(pgrep -d ' ' -P "$launcher")
  [ "$(wc -w <<<"$children")" = 5 ]
  kill -KILL "$launcher"
  finish_step
  eventually none_running "$children"
}

@test "a muster run inside another is a world of its own" {
  gives 0 "$(repeated 2 "hello from 2; 3 ranks on this node")" \
    mrun -n 2 muster run -n 3 "$PROGRAMS/neighbours"
}
