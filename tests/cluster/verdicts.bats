#!/usr/bin/env bats
# A step that cannot finish is ended, and the first cause is named.
# shellcheck disable=SC2016

load faults

@test "a rank that exits before joining is named, over every protocol" {
  for client in "muster fence" "$PROGRAMS/wireup.pmi2 0 8"; do
    step "sleep 0.5; exit 3" "exec $client"
    expect_status 3
    expect_verdict "fence 1 cannot complete: rank 5 on n3 exited with code 3 before joining"
  done
  step "sleep 0.5; exit 3" "exec $PROGRAMS/wireup.pmix 0 8"
  expect_status 3
  expect_verdict "PMIx fence 1 cannot complete: rank 5 on n3 exited with code 3 before joining"
}

@test "a rank that exits before joining is named when PMIx ranks wait for it on the same node" {
  for program in "wireup.pmix 0 8" "mpi_cases.openmpi world"; do
    run msrun -w n2 -n3 sh -c '[ $MUSTER_RANK = 1 ] || exec '"$PROGRAMS/$program"
    expect_status 1
    expect_verdict "PMIx fence 1 cannot complete: rank 1 on n2 exited with code 0 before joining"
  done
}

# have_unread_handshakes NODE COUNT
have_unread_handshakes() {
  [ "$(nsenter --net="/run/netns/$1" ss -tH state established src 127.0.0.1 | awk '$1 > 0' | wc -l)" -eq "$2" ]
}

@test "a rank killed in its PMIx handshake is named, and its agent survives" {
  mkfifo -m 666 silence
  for nodes in 1 2; do
    rm -f go connected.*
    start msrun -N$nodes --ntasks-per-node=3 sh -c 'if [ $MUSTER_RANK = 1 ]; then
      echo $$ >victim.pid; until [ -e go ]; do sleep 0.1; done; fi
      exec "$0" linger <>silence >connected.$MUSTER_RANK' "$PROGRAMS/pmix_cases"
    for rank in 0 $(seq 2 $((3 * nodes - 1))); do eventually test -s "connected.$rank"; done
    agent=$(pids_on n1 muster-agent)
    kill -STOP "$agent"
    touch go
    eventually have_unread_handshakes n1 1
    kill -KILL "$(<victim.pid)"
    eventually test ! -e "/proc/$(<victim.pid)"
    kill -CONT "$agent"
    seq 9 >silence
    finish
    expect_status 137
    expect_text "rank 1 on n1 was killed by signal 9 (Killed)"
    expect_no_text "the agent on"
  done
}

@test "a rank that exits with code 0 before the others enter a fence makes srun exit with code 1" {
  step "exit 0" "sleep 0.5; muster fence"
  expect_status 1
  expect_verdict "fence 1 cannot complete: rank 5 on n3 exited with code 0 before joining"
}

@test "a rank killed between two fences makes srun exit with 128 plus the signal" {
  step 'muster fence; kill -KILL $$' "muster fence; muster fence"
  expect_status 137
  expect_verdict "fence 2 cannot complete: rank 5 on n3 was killed by signal 9 (Killed)"
}

@test "a rank that dies while the others wait inside MPI is named" {
  for mpi in mpich openmpi; do
    run msrun -N2 --ntasks-per-node=2 "$PROGRAMS/mpi_cases.$mpi" die
    expect_status 137
    expect_verdict "rank 3 on n2 was killed by signal 9 (Killed) without finalizing"
    EXIT_CODE=3 run msrun -w n1 -n3 "$PROGRAMS/mpi_cases.$mpi" die
    expect_status 3
    expect_verdict "rank 2 on n1 exited with code 3 without finalizing"
  done
}

@test "a killed agent is named, at the root, inside the tree or at a leaf" {
  for node in 0 1 3; do
    run msrun --muster=fanout=1 -N4 -n4 sh -c '[ $MUSTER_RANK = $0 ] || exec muster fence
      sleep 0.5; kill -KILL $(pgrep -P $PPID muster-agent); sleep 60' "$node"
    expect_status 1
    expect_verdict "fence 1 cannot complete: the agent on n$((node + 1)) is gone, and with it rank $node"
  done
}

@test "when the only agent dies, a PMIx client gets errors, and no task is killed" {
  start msrun -w n1 -n2 sh -c '
    until [ -e go ]; do sleep 0.1; done | "$0" linger >>connected 2>/dev/null
    echo "survived $?"' "$PROGRAMS/pmix_cases"
  eventually test -s connected
  kill -KILL "$(pids_on n1 muster-agent)"
  eventually no_agent_is_left
  touch go
  finish
  expect "two failed clients" test "$(grep -c "^survived 1$" <<<"$output")" = 2
}

@test "a fetch fails when the hub is killed with its request unread, which resets the connection" {
  for launcher in "srun --quiet --mpi=muster -N2" "muster run -n 2 --nodes 2"; do
    rm -f up.* go
    start as_user sh -c "echo \$\$ >launcher.pid; exec $launcher"' sh -c "$0"' \
      'muster fence; touch up.$MUSTER_RANK; until [ -e go ]; do sleep 0.1; done; muster fetch k; echo "status $?"'
    eventually have_files 2 up.
    hub=$(pgrep -x -P "$(<launcher.pid)" muster-hub)
    kill -STOP "$hub" && touch go
    eventually sh -c "ss -Htnp | grep -v '^ESTAB *0 ' | grep -c pid=$hub, | grep -qx 2"
    kill -KILL "$hub"
    finish
    expect_status 0
    expect_text "hub is gone"
    gives 0 2 grep -c "^status 1" <<<"$output"
  done
}

@test "a killed srun leaves no task, agent or hub" {
  start as_user sh -c 'echo $$ >srun.pid; exec srun --mpi=muster -N2 sh -c "$0"' \
    'touch up.$MUSTER_RANK; [ $MUSTER_RANK = 0 ] || exec muster fence; exec sleep 60'
  eventually have_files 2 up.
  kill -KILL "$(<srun.pid)"
  finish
  eventually no_daemon_is_left
  eventually no_job_is_left
}

@test "a fetch fails when its publisher has exited, with any code, and all other ranks are waiting" {
  for code in 4 0; do
    step "exit $code" 'port=$(muster fetch port)'
    expect_status $((code ? code : 1))
    expect_verdict "fetch of \"port\" cannot complete: rank 5 on n3 exited with code $code before joining"
  done
}

@test "with on-failure=continue, ranks in a fence that cannot complete get an error and keep running" {
  step "exit 0" 'for i in 1 2; do muster fence 2>&1 | grep -o "rank 5 on n3 exited" ; done' \
    --muster=on-failure=continue
  expect_status 0
  expect_verdict "fence 1 cannot complete: rank 5 on n3 exited with code 0 before joining"
  expect "two errors a rank" test "$(grep -cx 'rank 5 on n3 exited' <<<"$output")" -eq 14
}

@test "with on-failure=continue, PMIx ranks on every node get the fence's error and keep running" {
  step "exit 0" "$PROGRAMS/wireup.pmix 0 8 >/dev/null 2>&1 || echo failed" --muster=on-failure=continue
  expect_status 0
  expect_verdict "PMIx fence 1 cannot complete: rank 5 on n3 exited with code 0 before joining"
  expect "an error for each rank" test "$(grep -cx failed <<<"$output")" -eq 7
}
