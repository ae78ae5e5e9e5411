#!/usr/bin/env bats
# Where settings come from, which are refused, and those that say where muster listens.
# shellcheck disable=SC2016,SC2317

load ../helpers

# listening PROCESS SRUN_OPTION...: where it listens on each node. Loopback is for PMIx clients.
# With env=none, one port is enough.
listening() {
  msrun --muster=env=none "${@:2}" sh -ec "muster fence; ss -Hltnp not src 127.0.0.1 | awk '/$1/ { print \$4 }'; muster fence"
}

@test "--muster overrides MUSTER_OPTIONS, which overrides plugstack.conf" {
  steps() {
    listening muster-agent -w n1,n2 | grep -F .1.2:
    MUSTER_OPTIONS=fanout=2 listening muster-agent -w n1,n2 | grep -F .1.2:
    export MUSTER_OPTIONS=ports=20002
    listening muster-agent -w n1,n2 | grep -F .1.2:
    listening muster-agent -w n1,n2 --muster=ports=20003 | grep -F .1.2:
  }
  run -0 in_other_lab --plugstack "optional $PREFIX/lib/slurm/spank_muster.so ports=20001" steps
  expect_output "$(lines_of 10.77.1.2:{20001,20001,20002,20003})"
}

@test "a bad value is refused before anything is launched, with its source" {
  takes="fanout cannot be \"0\"; it takes a number from 1 to 4096"
  gives 1 "srun: error: muster: --muster: $takes" msrun --muster=fanout=0 echo ran
  MUSTER_OPTIONS=fanout=0 gives 1 "srun: error: muster: MUSTER_OPTIONS: $takes" msrun echo ran
  PMI_FANOUT=0 gives 1 "srun: error: muster: PMI_FANOUT: $takes" msrun echo ran
  gives 1 "sbatch: error: muster: --muster: $takes" as_user sbatch --muster=fanout=0 --wrap true
}

@test "an unknown name is refused, with the names that there are" {
  run -1 msrun --muster=fanuot=2 echo ran
  expect_text "--muster: there is no setting \"fanuot\"; the settings are fanout, warn, timeout"
  expect "one line" test "${#lines[@]}" = 1
}

@test "a bad MUSTER_OPTIONS does not trouble a step that does not ask" {
  MUSTER_OPTIONS=nonsense gives 0 ran as_user srun --quiet echo ran
}

@test "ports confines agents and ranks" {
  gives 0 "$(lines_of 10.77.1.{2,3}:21000)" listening muster-agent -w n1,n2 --muster=ports=21000
  run -0 msrun -N2 --ntasks-per-node=2 --muster=ports=21010-21019 "$PROGRAMS/wire_up"
  expect "4 ranks in the range" test "$(grep -c 'listens at .* port 2101.$' <<<"$output")" = 4
}

@test "ports confines the frameworks' servers" {
  run -0 msrun -N2 --muster=env=paddle,ports=21030-21039 \
    sh -c 'echo ":$MASTER_PORT $JAX_COORDINATOR_ADDRESS $PADDLE_MASTER $PADDLE_CURRENT_ENDPOINT "'
  expect "8 ports in the range" test "$(grep -o ':2103. ' <<<"$output" | wc -l)" = 8
}

@test "a range with too few ports is an error on every rank" {
  run -1 msrun -N2 --ntasks-per-node=2 --muster=env=none,ports=21020-21021 "$PROGRAMS/api_cases" peer-addresses
  expect_text "every port in 21020-21021 is in use"
}

@test "a range of ports too narrow for the frameworks' servers is refused before the launch" {
  refusal="ports=60000-60000 has 1 port, but with env=torch a node needs at least 3; widen the range, or set env=none"
  gives 1 "srun: error: muster: $refusal" msrun -N2 --muster=ports=60000 echo ran
  gives 1 "muster: $refusal" as_user muster run --muster=ports=60000 echo ran
}

@test "timeout takes Slurm's forms of a time" {
  for time in 1-00:00:00 UNLIMITED; do gives 0 "" msrun -N2 --muster=timeout=$time muster fence; done
}

@test "interface takes a subnet, a prefix, and a list of interfaces to avoid" {
  steps() {
    for node in 1 2; do plug "n$node" fast0 "10.88.0.$node/24" fast; done
    for choice in 10.88.0.0/16 fast ^lo,eth ^10.88.0.0/24; do
      msrun -w n1,n2 --muster="interface=$choice" printenv MASTER_ADDR | sort -u
    done
    msrun -w n2 --muster=interface=^eth0,fast0 true 2>&1 | grep -m1 -o 'interface=.*'
  }
  run -0 in_other_lab steps
  expect_output "$(lines_of 10.88.0.1{,,} 10.77.1.2 \
    "interface=^eth0,fast0: that leaves n2 no address that other nodes could reach")"
}

@test "interface chooses among a node's networks" {
  steps() {
    for node in 1 2; do plug "n$node" fast0 "10.88.0.$node/24" fast; done
    msrun -N2 --muster='interface=absent0+fast*' "$PROGRAMS/wire_up" | sed '/NCCL/d; s/ port .*//'
  }
  gives 0 "$(lines_of "rank 0 listens at 10.88.0.1" "rank 1 listens at 10.88.0.2" \
    "sum of [1, rank, rank^2]: [2, 1, 1]")" in_other_lab steps
}

@test "an interface that does not exist ends the step, and is named" {
  run -1 msrun -w n3 --muster=interface=absent0 muster fence
  expect_text "interface=absent0: n3 has no running interface of that name with an address"
}

@test "the hub listens within SrunPortRange" {
  steps() { msrun -N2 sh -c 'muster fence; ss -Htnp | grep muster-agent; muster fence'; }
  run -0 in_other_lab --conf SrunPortRange=22000-22099 steps
  expect "2 links to the hub" test "$(grep -c ' 10.77.0.1:220[0-9][0-9] ' <<<"$output")" = 2
}
