#!/usr/bin/env bats
# The PMIx server, through a raw libpmix client.
# shellcheck disable=SC2016

load faults
load ../pmix

@test "pmix: job, node and rank data are right for an uneven layout" { uneven_job_data; }

@test "pmix: job, node and rank data are right for a cyclic layout" {
  run msrun -N2 -n4 --ntasks-per-node=2 -m cyclic "$CASES" layout
  map="(vector,(0,2,1),(0,2,1))"
  expect_sorted "0 of 4: local 0 of 2, peers 0,2, node 0 of 2, app 0; next on n2; $map
1 of 4: local 0 of 2, peers 1,3, node 1 of 2, app 0; next on n1; $map
2 of 4: local 1 of 2, peers 0,2, node 0 of 2, app 0; next on n2; $map
3 of 4: local 1 of 2, peers 1,3, node 1 of 2, app 0; next on n1; $map"
}

@test "pmix: a heterogeneous job is one world, with an application for each component" {
  run msrun -N1 -n2 -w n1 "$CASES" layout : -N1 -n1 -w n2 "$CASES" layout
  map="(vector,(0,1,2),(1,1,1))"
  expect_sorted "0 of 3: local 0 of 2, peers 0,1, node 0 of 2, app 0; next on n1; $map
1 of 3: local 1 of 2, peers 0,1, node 0 of 2, app 0; next on n2; $map
2 of 3: local 0 of 1, peers 2, node 1 of 2, app 1; next on n1; $map"
}

@test "pmix: a rank's locality is the CPUs that it is bound to" {
  run msrun -n1 taskset -c 0 "$CASES" locality
  expect_output "hwloc:0"
}

# bats test_tags=stock-pmix
@test "pmix: every reserved key that stock pmix gives is there" {
  mapfile -t keys < <(grep -ohP '^#define PMIX_\w+\s+"\Kpmix\.[^"]+' "$PROGRAMS"/pmix-headers/*.h | sort -u)
  run -0 as_user srun --quiet --mpi=pmix -N2 --ntasks-per-node=2 "$CASES" keys "${keys[@]}"
  expect_text "pmix.job.size of job"
  # The first two are libpmix's own bookkeeping. Only libpmix 4 finds the third, which is an
  # application's key, by another node's rank.
  grep -v -e ^pmix.bfrops.mod -e ^pmix.pdata -e '^pmix.aldr of last' <<<"$output" | sort >stock
  run -0 msrun -N2 --ntasks-per-node=2 "$CASES" keys "${keys[@]}"
  gives 0 "" comm -23 stock <(sort <<<"$output")
}

@test "pmix: nodes and their ranks can be resolved" { resolve; }

@test "pmix: fences bring every rank's data, on even, uneven and cyclic layouts" { fences; }

@test "pmix: a key can have one value for the node and another for other nodes" { scopes; }

@test "pmix: a get with PMIX_GET_REFRESH_CACHE finds a value that has changed" { refresh; }

@test "pmix: clients of the two integer encodings read each other's nested values" {
  # libpmix takes the encoding from the name of the variable in which it finds the server.
  passes 4 msrun -N2 --ntasks-per-node=2 sh -c \
    '[ $((MUSTER_RANK % 2)) = 0 ] || unset PMIX_SERVER_URI41 PMIX_SERVER_URI4; exec "$0" types' "$CASES"
}

@test "pmix: a fence that times out fails, and the group can fence again" {
  for layout in "-N1 -n4" "-N4 -n4 --muster=fanout=1" "-N2 --ntasks-per-node=2"; do
    rm -f timed-out.*
    pmix_case "$layout" timeout
    each_prints 4 1218
  done
}

@test "pmix: a fence fails if a member has exited inside it" {
  for layout in "-w n1 -n3" "-w n1,n2,n3"; do
    rm -f go
    # shellcheck disable=SC2086
    run -3 --separate-stderr msrun --muster=on-failure=continue $layout sh -c \
      '"$0" exit-in-fence || { touch go; exit 3; }' "$CASES"
    expect_output "$(repeated 2 failed)"
  done
}

@test "pmix: an event reaches the handlers of other ranks on all nodes" { events; }

@test "pmix: with on-failure=continue, survivors get an event for a dead rank, and fence without it" {
  run -137 --separate-stderr msrun --muster=on-failure=continue -N2 --ntasks-per-node=2 "$CASES" lose-rank
  expect_output "$(repeated 3 "event -200 of rank 3")"
}

@test "pmix: registered files are removed when the client ends, and links are not followed" {
  as_user sh -ec 'mkdir -p tree/inner kept; touch file tree/inner/leaf kept/data; ln -s ../kept tree/link'
  run -0 msrun -n1 "$CASES" clean-up "$PWD"
  gives 0 "$(lines_of . ./kept ./kept/data)" find .
  as_user ln -s kept tree
  run -0 msrun -n1 "$CASES" clean-up "$PWD"
  gives 0 "$(lines_of . ./kept ./kept/data)" find .
}

@test "pmix: a path that names other files in the client's container is not removed on the host" {
  as_user sh -ec 'mkdir tree; touch file tree/leaf'
  run -0 msrun -n1 unshare -rm sh -ec 'mount -t tmpfs tmpfs "$1"; mkdir "$1/tree"; exec "$0" clean-up "$1"' "$CASES" "$PWD"
  gives 0 "$(lines_of . ./file ./tree ./tree/leaf)" find .
}

@test "pmix: a value that changes between fences of different groups is always the latest" {
  for keys in shared own; do
    run msrun -N4 --ntasks-per-node=4 "$CASES" "rewrite-$keys"
    expect_output "$(repeated 16 12113)"
  done
}

# bats test_tags=libpmix4
@test "pmix: libpmix 4 rereads a changed value, and replaced values do not fill shared memory" {
  # 40 MB pass through each node's store. Rank 0 has the other encoding.
  run -0 msrun -N2 --ntasks-per-node=2 sh -c '[ $MUSTER_RANK != 0 ] || unset PMIX_SERVER_URI41 PMIX_SERVER_URI4
    "$0" reread && test "$(du -sk "/dev/shm/$MUSTER_AGENT" | cut -f1)" -lt 4096' "$CASES"
  each_prints 4 ok
}

# bats test_tags=libpmix4
@test "pmix: libpmix 4 never reads a torn or an older value while its rank changes it" {
  passes 3 msrun -w n1 -n3 "$CASES" read-while-written
}

# bats test_tags=libpmix4
@test "pmix: a value that is too large for shared memory replaces one that is there" {
  passes 3 msrun -N2 -n3 "$CASES" huge
}

# bats test_tags=libpmix4
@test "pmix: a get without a key lists a changed key once" {
  gives 0 "$(repeated 3 changing=3)" msrun -N2 -n3 "$CASES" list
}

# bats test_tags=libpmix4
@test "pmix: a client reads shared memory, and uses requests if it has another /dev/shm" {
  gives 0 "$(lines_of shared shared requested)" msrun -N2 -n3 sh -c '[ $MUSTER_RANK = 0 ] || exec "$0" optional
    exec unshare -rm sh -ec "mount -t tmpfs tmpfs /dev/shm; exec $0 optional"' "$CASES"
}

@test "pmix: libpmix 4 works without the shared store too" {
  export PMIX_MCA_gds=hash
  pmix_case -N2 optional
  each_prints 2 requested
  uneven_job_data
  fences
  direct_modex
  scopes
  refresh
}

@test "pmix: clients use requests where /dev/shm is full, or fills up" {
  steps() {
    resize() { srun --quiet -w n1,n2 mount -t tmpfs -o "size=$1" tmpfs /dev/shm; }
    resize 4k && msrun -w n1,n2 "$PROGRAMS/pmix_cases" optional
    resize 1m && msrun -w n1,n2 "$PROGRAMS/pmix_cases" overwrite
  }
  gives 0 "$(lines_of requested requested "5 40" "5 40")" in_other_lab steps
}

@test "pmix: of many fences that nobody read from, each key's latest value is kept" {
  run msrun -N3 -n3 "$CASES" overwrite
  expect_output "$(repeated 3 "5 40")"
}

@test "pmix: a get that names no rank finds what a fence brought from any node" {
  run msrun -N3 -n3 "$CASES" anyones
  expect_output "$(repeated 3 77)"
}

@test "pmix: fences over different subsets run at the same time" {
  run msrun --muster=fanout=1 -N4 -n6 "$CASES" subsets
  expect_sorted "$(printf '%s\n' '0: 6' '1: 9' '2: 6' '3: 9' '4: 6' '5: 9')"
}

@test "pmix: direct modex fetches what no fence brought, and waits for a late rank" { direct_modex; }

@test "pmix: nodes where no rank speaks PMIx stall nothing, and scan no hardware" {
  run msrun --muster=fanout=1 -N4 -n4 sh -c 'case $MUSTER_RANK in
    0 | 2) "$0" silent-nodes && ls "/tmp/$MUSTER_AGENT" && muster publish "done-$MUSTER_RANK" 1 ;;
    3) muster fetch done-0 >/dev/null; [ -e "/tmp/$MUSTER_AGENT" ] || echo nothing ;;
    esac' "$CASES"
  expect_sorted "$(lines_of {2,pmix,topology.xml}{,} nothing)"
}

@test "pmix: publish, lookup with and without waiting, and unpublish" { names; }

@test "pmix: subsets of ranks connect and disconnect" { connections; }

@test "pmix: each group gets one context id, which no other group has" { context_ids; }

@test "pmix: an unsupported request is refused, and srun says so once" {
  run -0 msrun -N2 -n4 "$CASES" unsupported
  output=$(sed -E 's/rank . on n./a rank/' <<<"$output")
  expect_sorted "$(repeated 4 refused
    echo "muster: a rank is refused a PMIx request: muster does not serve command 17")"
}

@test "pmix: abort ends the step with its code, and its message stays one line" {
  run msrun -N2 -n4 --ntasks-per-node=2 "$CASES" abort
  expect_status 42
  expect_text 'muster: rank 3 on n2 aborted with code 42: on\npurpose'
}

@test "pmix: two programs run in turn in one task" {
  run msrun -N2 -n4 sh -c '"$0" fence && "$0" fence' "$CASES"
  expect_output "$(repeated 8 1218)"
}

@test "pmix: in a step of one task, a program that aborts and does not exit is killed, and no other" {
  gives 0 "$(lines_of 'muster: a program of rank 0 on n1 aborted with code 42: on\npurpose' "code 137")" \
    msrun -w n1 -n1 sh -c '{ "$0" abort; } 2>/dev/null; echo "code $?"' "$CASES"
  run -42 msrun -w n1 -n1 "$CASES" abort
}

@test "pmix: a malformed message closes only its own connection, and srun says why" {
  run -0 msrun -w n1 -n2 bash -c 'if [ $MUSTER_RANK = 0 ]; then
      exec 9<>"/dev/tcp/127.0.0.1/${PMIX_SERVER_URI41##*:}"; echo "GET / HTTP/1.1 and more" >&9; cat <&9
    fi; exec "$0" fence' "$CASES"
  expect_sorted "$(lines_of 603 603 \
    "muster: a client on n1 is refused a PMIx connection: a message of 825184340 bytes is over the limit of 4096")"
}

# Prints what happens to a connection that says nothing: 1 if it is hung up on, above 128 if kept.
try_port() {
  nsenter --net=/run/netns/n1 setpriv --reuid="$1" --regid=nogroup --clear-groups \
    bash -c 'exec 3<>"/dev/tcp/127.0.0.1/$0" && read -r -t "$1" -u 3; echo $?' "$2" "$3"
}

@test "pmix: another user is refused at the agent's ports" {
  coproc STEP { msrun -w n1 -n1 "$CASES" linger 2>&1; }
  step=$STEP_PID input=${STEP[1]}
  exec {answers}<&"${STEP[0]}"
  read -r line <&"$answers"
  [ "$line" = connected ]
  port_of() { nsenter --net=/run/netns/n1 ss -Hltnp | grep -F "\"$1\"" | grep -oP '127.0.0.1:\K\d+'; }

  for port in $(port_of muster-agent); do
    [ "$(try_port daemon "$port" 30)" -eq 1 ]
    [ "$(try_port nobody "$port" 0.3)" -gt 128 ]
  done

  exec {input}>&-
  read -r line <&"$answers"
  [ "$line" = 300 ]
  wait "$step"
}
