#!/usr/bin/env bats
# The `muster` command: its help, and the subcommands for shell scripts.
# shellcheck disable=SC2016

load local

@test "--version agrees with pkg-config" {
  gives 0 "muster $(pkg-config --modversion "$PREFIX/lib/pkgconfig/muster.pc")" \
    bounded muster --version
}

@test "--help lists every subcommand, and each has help of its own" {
  for name in run put fence get publish fetch check; do
    run -0 bounded muster --help
    expect_text $'\n'"  $name "
    run -0 bounded muster "$name" --help
    expect_text "Usage: muster $name"
  done
}

@test "run --help lists the settings" {
  run -0 bounded muster run --help
  for name in fanout warn timeout on-failure env torch-store interface ports stats; do
    expect_text $'\n'"  $name "
  done
}

@test "no subcommand gives the help, and status 2" {
  run -2 bounded muster
  expect_text "Usage: muster"
}

@test "bad usage gives one line, and status 2" {
  for words in levitate --levitate get "get a b" put run "run -n 0 true" "run -n x true" \
    "run -m spiral true"; do
    read -ra arguments <<<"$words"
    run -2 bounded muster "${arguments[@]}"
    expect "one line" test "${#lines[@]}" = 1
    expect_text '; try `muster --help`'
  done
}

@test "put, fence and get" {
  gives 0 "$(lines_of "0 got from 1" "1 got from 2" "2 got from 0")" mrun -n 3 --nodes 2 sh -ec '
    muster put "key$MUSTER_RANK" "from $MUSTER_RANK"
    muster fence
    echo "$MUSTER_RANK got $(muster get "key$(((MUSTER_RANK + 1) % 3))")"'
}

@test "a value may look like an option" {
  gives 0 --help mrun sh -ec 'muster put key --help; muster fence; muster get key'
}

@test "any bytes pass through stdin and --raw" {
  printf 'a\0b\377\n\n' >value
  passes 2 mrun -n 2 --nodes 2 sh -ec '
    [ "$MUSTER_RANK" = 0 ] || { muster put key <value; muster publish key <value; }
    muster fence
    muster get --raw key | cmp - value
    muster fetch --raw key | cmp - value
    echo ok'
}

@test "nodes that exit straight after a large fence still pass it on" {
  head -c 3000000 /dev/urandom >value
  passes 2 mrun -n 7 --nodes 7 sh -ec '[ $MUSTER_RANK != 3 ] || muster put k <value
    case $MUSTER_RANK in [45]) muster fence ;; *) exec muster fence ;; esac
    muster get --raw k | cmp - value && echo ok'
}

@test "a value on stdin may not pass 16 MiB" {
  gives 1 "muster: the value on stdin is over the limit of 16777216 bytes (16 MiB)" \
    mrun sh -c 'head -c 16777217 /dev/zero | muster put key'
}

@test "get of an absent key fails at once" {
  run -1 mrun muster get nothing
  expect_text "\"nothing\""
}

@test "fetch waits for publish" {
  gives 0 "$(repeated 3 "late news")" mrun -n 3 --nodes 3 sh -ec '
    [ "$MUSTER_RANK" != 2 ] || { sleep 0.2; muster publish news "late news"; }
    muster fetch news'
}

@test "a key cannot be published twice" {
  gives 0 "$(lines_of "muster: the key \"k\" is already published" "status 1" first)" \
    mrun sh -c 'muster publish k first; muster publish k second; echo "status $?"; muster fetch k'
}

@test "fetch --timeout gives up" {
  gives 1 "muster: no rank has published the key \"k\" in time" mrun muster fetch --timeout 50ms k
}

@test "check prints the layout" {
  run mrun -n 5 --nodes 2 muster check
  expect_check "5 ranks on 2 nodes" "  node 0 ($HOSTNAME-0): ranks 0-2" \
    "  node 1 ($HOSTNAME-1): ranks 3-4"
}

@test "the agent and the hub refuse to be started by hand" {
  for name in agent hub; do
    run -1 bounded "$PREFIX/libexec/muster/muster-$name" 3<&-
    expect_text 'is started by srun or `muster run`, not by hand'
  done
}

@test "muster run takes mpirun's -np, and reads a count with leading zeros as decimal" {
  gives 0 "$(repeated 2 "2 -np")" mrun -np 2 sh -c 'echo $MUSTER_SIZE $0' -np
  gives 0 "$(repeated 10 "10 9")" mrun -n 010 -N 09 sh -c 'echo $MUSTER_SIZE $MUSTER_NODE_COUNT'
}

@test "an abort message reaches the terminal without C1 controls or invalid UTF-8" {
  gives 1 "muster: rank 0 on $HOSTNAME aborted with code 1: "'é\x9b2J\xc2\x9b\xff' \
    mrun muster exec bash -c 'printf "cmd=abort exitcode=1 message=é\x9b2J\xc2\x9b\xff\n" >&$PMI_FD; exec sleep 50'
}
