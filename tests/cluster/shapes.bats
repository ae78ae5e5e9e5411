#!/usr/bin/env bats
# The shapes that real jobs come in. Each must wire up over every protocol.
# shellcheck disable=SC2016

load ../helpers

# A task that uses libmuster, PMI-1, PMI-2 on PMI_FD and PMIx in turn. Only rank 0 prints.
setup_file() {
  export EVERY_PROTOCOL=$LAB/work/every-protocol
  cat >"$EVERY_PROTOCOL" <<SCRIPT
#!/bin/sh -e
native=\$("$PREFIX/bin/muster" check)
pmi2=\$("$PROGRAMS/wireup.pmi2" 1 16)
pmix=\$("$PROGRAMS/wireup.pmix" 1 16)
[ "\$MUSTER_RANK" != 0 ] || echo "\$(echo "\$native" | grep -c ' ok ') checks, \${pmi2%% *}, \${pmix%% *}"
SCRIPT
  chmod 755 "$EVERY_PROTOCOL"
}

expect_world_of() {
  expect_status 0
  expect_output "6 checks, ranks=$1, ranks=$1"
}

@test "shapes: a heterogeneous job is one world over every protocol" {
  run msrun -N1 -n3 -w n1 "$EVERY_PROTOCOL" : -N2 -n2 -w n2,n3 "$EVERY_PROTOCOL"
  expect_world_of 5
}

@test "shapes: a heterogeneous step in a plain job is one world over every protocol" {
  run as_user salloc --quiet -N3 --ntasks-per-node=2 \
    srun --quiet --muster -N1 -n2 "$EVERY_PROTOCOL" : -N2 -n2 "$EVERY_PROTOCOL"
  expect_world_of 4
}

@test "shapes: PMI's application number is the component's" {
  appnum='echo cmd=get_appnum >&$PMI_FD; read -r -u $PMI_FD reply; echo "$PMI_RANK ${reply##* }"'
  run msrun -n1 -w n1 bash -c "$appnum" : -n2 -w n2 bash -c "$appnum" : -n1 -w n3 bash -c "$appnum"
  expect_sorted "$(printf '%s\n' '0 appnum=0' '1 appnum=1' '2 appnum=1' '3 appnum=2')"
}

@test "shapes: a --multi-prog step is one world over every protocol" {
  printf '0 %s\n1-3 /usr/bin/env %s\n' "$EVERY_PROTOCOL" "$EVERY_PROTOCOL" >"$LAB/work/multi.conf"
  run msrun -N2 -n4 --multi-prog "$LAB/work/multi.conf"
  expect_world_of 4
}

@test "shapes: every protocol works under --export=NONE" {
  run msrun --export=NONE -N2 -n4 "$EVERY_PROTOCOL"
  expect_world_of 4
}

@test "shapes: two --overlap steps on the same CPUs are separate worlds" {
  run as_user salloc --quiet -N2 -n4 sh -c \
    'srun -Q --muster --overlap -n4 "$0" & srun -Q --muster --overlap -n3 "$0"; wait' "$EVERY_PROTOCOL"
  expect_sorted "$(printf '6 checks, ranks=%s, ranks=%s\n' 4 4 3 3)"
}

@test "shapes: every protocol works under --pty" {
  run on_terminal "" srun --quiet --mpi=muster --pty -N2 -n4 "$EVERY_PROTOCOL"
  expect_status 0
  expect_text "6 checks, ranks=4, ranks=4"
}

@test "shapes: a nested muster step is a world of its own" {
  run as_user salloc --quiet -N2 -n4 srun --quiet --mpi=muster -N1 -n1 \
    srun --quiet --overlap -N2 -n4 "$EVERY_PROTOCOL"
  expect_world_of 4
}

@test "shapes: a nested step without muster inherits none of muster's variables" {
  list='env | grep -E "^(PMI_|PMIX_|MUSTER_(AGENT|RANK|SIZE|NODE|LOCAL)|MPIR_|I_MPI_NODEMAP)"'
  run as_user env I_MPI_NODEMAP_ALGORITHM=mine srun --quiet --muster -n1 \
    srun --quiet --overlap -n1 sh -c "$list"
  expect_output "I_MPI_NODEMAP_ALGORITHM=mine"
}

wins_over() {
  run as_user srun --quiet --mpi="$1" --muster -N2 -n4 "$EVERY_PROTOCOL"
  expect_world_of 4
  run as_user srun --quiet --mpi="$1" --muster -N2 -n2 sh -c \
    '"$0" layout | grep -c vector; echo "${PMIX_NAMESPACE%%.*}"' "$PROGRAMS/pmix_cases"
  expect_sorted "$(printf '%s\n' 1 1 muster muster)"
}

@test "shapes: muster serves every protocol when srun has both --muster and --mpi=pmi2" { wins_over pmi2; }

# bats test_tags=stock-pmix
@test "shapes: muster serves every protocol when srun has both --muster and --mpi=pmix" { wins_over pmix; }

@test "shapes: muster exec gives a fresh PMI_FD behind a wrapper that closes it" {
  wrapper='import subprocess, sys; sys.exit(subprocess.run(sys.argv[1:]).returncode)'
  run msrun -N2 -n4 python3 -c "$wrapper" "$EVERY_PROTOCOL"
  expect_text "init failed"
  run msrun -N2 -n4 python3 -c "$wrapper" muster exec "$EVERY_PROTOCOL"
  expect_world_of 4
}

@test "shapes: muster exec gives a fresh PMI_FD to a second program, after the first has shut its own down" {
  run msrun -N2 -n4 sh -ec 'muster exec "$0"; muster exec "$0"' "$EVERY_PROTOCOL"
  expect_output "$(printf '6 checks, ranks=4, ranks=4\n%.0s' 1 2)"
}

@test "shapes: a process mapping that is too long is left out, not truncated" {
  mapping='echo "cmd=get key=PMI_process_mapping" >&$PMI_FD; read -r -u $PMI_FD reply
    [ $PMI_RANK != 0 ] || echo "${reply%% info*}"'
  run msrun -N4 -n252 --ntasks-per-node=63 -m cyclic bash -c "$mapping"
  expect_output "cmd=get_result rc=0 value=(vector$(printf ',(0,4,1)%.0s' {1..63}))"
  # Runs of one and two ranks alternate, so the mapping's blocks cannot compress the layout.
  hosts=$(printf 'n1,n1,n3,n2,n4,n4,%.0s' {1..32})
  run msrun -n192 -m arbitrary -w "${hosts%,}" bash -c "$mapping"
  expect_output "cmd=get_result rc=1"
}

@test "shapes: every protocol works in a container with its own /tmp, /dev/shm and pids, and no Slurm files" {
  run msrun -N2 -n4 unshare --user --map-current-user --keep-caps --mount --ipc --pid --fork \
    --mount-proc sh -ec 'script=$(cat "$0")
      cd /; for folder in /tmp /dev/shm /run; do mount -n -t tmpfs tmpfs $folder; done
      test ! -e "$SLURM_CONF" && test ! -e /run/munge && test $$ = 1
      exec sh -ec "$script"' "$EVERY_PROTOCOL"
  expect_world_of 4
}
