#!/usr/bin/env bats
# The variables for training frameworks, and the ports that they name.
# shellcheck disable=SC2016,SC2317

load ../helpers

PLACE='echo $SLURMD_NODENAME $RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE $NODE_RANK/$GROUP_WORLD_SIZE $MASTER_ADDR
  [ "$GROUP_RANK $PET_NODE_RANK $PET_NNODES" = "$NODE_RANK $RANK $WORLD_SIZE" ]
  [ "$PET_MASTER_ADDR:$PET_MASTER_PORT" = "$MASTER_ADDR:$MASTER_PORT" ]
  [ "$MUSTER_RANK" != 0 ] || muster publish ports "$MASTER_PORT $JAX_COORDINATOR_ADDRESS"
  [ "$(muster fetch ports)" = "$MASTER_PORT $JAX_COORDINATOR_ADDRESS" ]'

unset no_proxy no_grpc_proxy http_proxy https_proxy grpc_proxy

@test "PET_NNODES is a range, unless the command or the user chooses a rendezvous" {
  gives 0 "$(repeated 2 1:2)" msrun -N2 sh -c 'env | sed -n "s/^PET_N[N]ODES=//p"'
  gives 0 "$(repeated 2 2)" msrun -N2 sh -c 'env | sed -n "s/^PET_N[N]ODES=//p"' --rdzv-backend=c10d
  PET_RDZV_BACKEND=c10d gives 0 "$(repeated 2 2)" msrun -N2 sh -c 'env | sed -n "s/^PET_N[N]ODES=//p"'
}

setup() { cd "$(as_user mktemp -d -p "$LAB/work")" || return; }

@test "environment: uneven and cyclic layouts" {
  gives 0 "$(lines_of {"n1 0/3 0/2 0/2","n1 1/3 1/2 0/2","n2 2/3 0/1 1/2"}" 10.77.1.2")" \
    spread -w n1,n2 -n3 -m block sh -ec "$PLACE"
  gives 0 "$(lines_of {"n1 0/3 0/2 0/2","n2 1/3 0/1 1/2","n1 2/3 1/2 0/2"}" 10.77.1.2")" \
    spread -w n1,n2 -n3 -m cyclic sh -ec "$PLACE"
}

@test "environment: rank 0's node is the master and node 0, wherever Slurm counts it" {
  lines_of n2 n1 n3 n2 >hostfile
  SLURM_HOSTFILE=hostfile gives 0 \
    "$(lines_of {"n2 0/4 0/2 0/3","n1 1/4 0/1 1/3","n3 2/4 0/1 2/3","n2 3/4 1/2 0/3"}" 10.77.1.3")" \
    msrun -n4 -m arbitrary sh -ec "$PLACE"
}

@test "environment: a heterogeneous step is one world" {
  gives 0 "$(lines_of {"n3 0/3 0/1 0/2","n1 1/3 0/2 1/2","n1 2/3 1/2 1/2"}" 10.77.1.4")" \
    msrun -w n3 -n1 sh -ec "$PLACE" : -w n1 -n2 sh -ec "$PLACE"
}

@test "environment: muster run uses loopback" {
  gives 0 "$(lines_of {"0/3 0/2 0/2","1/3 1/2 0/2","2/3 0/1 1/2"}" 127.0.0.1")" \
    as_user muster run -n 3 --nodes 2 sh -ec "$PLACE"
}

@test "environment: the user's address and port win" {
  MASTER_ADDR=n2 MASTER_PORT=1234 JAX_COORDINATOR_PORT=1235 \
    gives 0 "$(lines_of {0,1}" n2:1234 n2:1234 n2:1235")" msrun -N2 \
    sh -c 'echo $RANK $MASTER_ADDR:$MASTER_PORT $PET_MASTER_ADDR:$PET_MASTER_PORT $JAX_COORDINATOR_ADDRESS'
}

RANK_VARIABLES='env | grep -E "^((LOCAL_|GROUP_|NODE_)?(RANK|WORLD_SIZE)|PET_N[A-Z_]*)=" | sort | xargs'

@test "environment: a rank variable that contradicts the step leaves all of them to the user" {
  for own in WORLD_SIZE=4 RANK=0 NODE_RANK=1 LOCAL_WORLD_SIZE=8 LOCAL_RANK=3 GROUP_WORLD_SIZE=x; do
    gives 0 "$(lines_of "$own" "$own" "muster: $own does not fit this step of 2 tasks on 2 nodes, so \
RANK, WORLD_SIZE and the other rank variables are left as they are")" \
      as_user env "$own" srun --quiet --mpi=muster -N2 sh -c "$RANK_VARIABLES"
  done
}

@test "environment: a rank variable that agrees with the step changes nothing" {
  WORLD_SIZE=2 LOCAL_RANK=0 gives 0 "$(lines_of 0 1)" msrun -N2 printenv RANK
}

@test "environment: a world of the user's that names its master gets no port of this step's" {
  WORLD_SIZE=2 MASTER_ADDR=n1 run -0 msrun -n1 sh -c 'echo "port ${MASTER_PORT:-unset}"'
  expect_text "port unset"
}

@test "environment: a single task gets all of the rank variables" {
  gives 0 "GROUP_RANK=0 GROUP_WORLD_SIZE=1 LOCAL_RANK=0 LOCAL_WORLD_SIZE=1 NODE_RANK=0 PET_NNODES=1 \
PET_NODE_RANK=0 RANK=0 WORLD_SIZE=1" msrun -n1 sh -c "$RANK_VARIABLES"
}

@test "environment: a shell under --pty gets no rank variable, but a program does" {
  gives 0 "0" on_terminal "" srun --quiet --mpi=muster --pty -n1 printenv RANK
  gives 0 "none" on_terminal "" srun --quiet --mpi=muster --pty -n1 bash -c 'echo ${RANK:-${MASTER_ADDR:-none}}'
  run -0 on_terminal $'echo "[${RANK}${PMI_RANK}${MUSTER_RANK}]"; exit\n' \
    srun --quiet --mpi=muster --pty -n1 bash --norc
  expect_text "[]"
}

@test "environment: gRPC's proxy is told to leave JAX's coordinator alone" {
  show='echo "$no_proxy/$no_grpc_proxy"'
  export no_proxy=n1,n2
  gives 0 "n1,n2/" msrun -w n1 sh -c "$show"
  http_proxy=http://127.0.0.1:9 gives 0 "n1,n2/n1,n2,10.77.1.2" msrun -w n1 sh -c "$show"
  gives 0 "n1,n2/n1,n2,10.77.1.2" msrun -w n1 sh -c "export https_proxy=http://127.0.0.1:9; $show"
  http_proxy=http://127.0.0.1:9 no_grpc_proxy=own gives 0 "n1,n2/own,10.77.1.2" \
    msrun -w n1 srun --overlap --mpi=none sh -c "$show"
}

@test "environment: an inner step drops the outer one's values, but not those set in between" {
  gives 0 "$(lines_of "10.77.1.3 10.77.1.3 1234" "none" "127.0.0.1")" as_user salloc --quiet -w n1,n2 \
    srun --mpi=muster -N1 -n1 -w n1 sh -ec 'inner="srun --overlap -N1 -n1 -w n2"
      MASTER_PORT=1234 $inner sh -c "echo \$MASTER_ADDR \$PET_MASTER_ADDR \$PET_MASTER_PORT"
      $inner --mpi=none sh -c "echo \${RANK:-\${MASTER_ADDR:-none}}"
      muster run -n 1 printenv PET_MASTER_ADDR'
}

@test "environment: each framework's variables come only when asked for" {
  names() {
    msrun -N2 "$@" env | grep -oE '^(RANK|MUSTER_(RANK|DEVICE|VW_ARGS)|MASTER_PORT|PADDLE_MASTER)=' | sort -u | xargs
  }
  gives 0 "MASTER_PORT= MUSTER_DEVICE= MUSTER_RANK= RANK=" names
  gives 0 "MUSTER_RANK=" names --muster=env=none
  gives 0 "MASTER_PORT= MUSTER_DEVICE= MUSTER_RANK= PADDLE_MASTER= RANK=" names --muster=env=paddle
  gives 0 "MUSTER_RANK= MUSTER_VW_ARGS=" names --muster=env=vw
}

@test "environment: Paddle's ranks each have an endpoint, and the list of all" {
  run -0 spread --muster=env=paddle -w n1,n2 -n3 -m cyclic \
    sh -c 'echo $PADDLE_TRAINER_ID $PADDLE_CURRENT_ENDPOINT $PADDLE_TRAINER_ENDPOINTS'
  all=$(sort <<<"$output" | cut -d' ' -f2 | paste -sd,)
  expect "one list, in rank order" test "$(cut -d' ' -f3 <<<"$output" | sort -u)" = "$all"
  expect "each on its node" test "$(sed -E 's/:[0-9]+//g' <<<"$all")" = 10.77.1.2,10.77.1.3,10.77.1.2
  expect "three endpoints" test "$(tr , '\n' <<<"$all" | sort -u | wc -l)" = 3
}

# Slurm binds the tasks as it would to real GPUs.
@test "environment: MUSTER_DEVICE is among the GPUs that the task sees" {
  steps() {
    for options in --gpus=4 --gpus=2 --gpus-per-task=1 "--gpus=4 --gpu-bind=map_gpu:3,2,1"; do
      # shellcheck disable=SC2086
      msrun -N1 -n3 $options sh -c 'echo $RANK $MUSTER_DEVICE/$CUDA_VISIBLE_DEVICES' | sort | cut -d' ' -f2 | xargs
    done
  }
  run -0 in_other_lab --gpus 4 steps
  expect_output "$(lines_of "0/0,1,2,3 1/0,1,2,3 2/0,1,2,3" "0/0,1 1/0,1 0/0,1" "0/0 0/1 0/2" "0/3 0/2 0/1")"
}

@test "environment: tasks that see the same GPUs get different ones, and torchrun's workers no common one" {
  steps() {
    for masks in 0x3,0xc,0x3,0xc 0x3,0x3,0xc,0xc 0x1,0xe,0xe,0xe; do
      msrun -N1 -n4 --gpus=4 --gpu-bind="mask_gpu:$masks" sh -c \
        'echo $RANK $(echo $CUDA_VISIBLE_DEVICES | cut -d, -f$((MUSTER_DEVICE + 1)))' | sort | cut -d' ' -f2 | xargs
    done
    # A stand-in that shows what the real one would hand down.
    printf '#!/bin/sh\necho "${MUSTER_DEVICE:-unset}"\n' >torchrun
    chmod +x torchrun
    msrun -n1 --gpus=4 ./torchrun
    msrun -n1 --gpus=1 ./torchrun
    msrun -n1 --gpus=4 printenv MUSTER_DEVICE
  }
  run -0 in_other_lab --gpus 4 steps
  expect_output "$(lines_of "0 2 1 3" "0 1 2 3" "0 1 2 3" unset 0 0)"
}

@test "environment: tasks that wait for rank 0's node say so, and start when it comes" {
  steps() {
    printf '#!/bin/sh\n[ "$SLURMD_NODENAME" != n1 ] || until grep -q waited %s; do sleep 0.1; done\n' \
      "$LAB/work/said" >"$LAB/prolog"
    chmod +x "$LAB/prolog"
    msrun --muster=warn=1 -N2 printenv MASTER_ADDR 2>"$LAB/work/said"
    head -n 1 "$LAB/work/said"
  }
  gives 0 "$(lines_of 10.77.1.2 10.77.1.2 \
    "muster: the launch has waited 1 s for 1 of 1 rank: 0 on n1 (no agent has joined from there)")" \
    in_other_lab --conf Prolog="$LAB/prolog" steps
}

@test "environment: if rank 0's node cannot get ready, the others do not wait for it" {
  # The outer step's agent holds two of the three ports on n1.
  run -1 msrun -w n1 --muster=ports=21500-21502 env -i PATH="$PATH" SLURM_CONF="$SLURM_CONF" \
    srun --quiet --mpi=muster -w n1,n2 --muster=ports=21500-21502 echo the-task-ran
  expect_text "every port in 21500-21502 is in use"
  expect_text "n1, which has rank 0, left the step before it began"
  expect_no_text the-task-ran
}

# Rank 0 leaves its port idle for a while, as it would while importing a framework, then serves it.
many_steps() {
  export TASK='[ "$RANK" != 0 ] || exec "$PROGRAMS/port_cases" serve "$0"; exec "$PROGRAMS/port_cases" call "$0"'
  for node in n1 n2; do
    ip netns exec "$node" sysctl -q net.ipv4.ip_local_port_range="40000 40199" net.ipv4.tcp_max_tw_buckets=40
  done
  seq 100 | as_user salloc --quiet -N2 xargs -P 8 -n 1 srun -K --overlap --mpi=muster "$@" sh -c "$TASK"
}

@test "ports: 200 steps, 8 at a time, never share a port, in a narrow ephemeral range or a given one" {
  steps() { many_steps && many_steps --muster=ports=21600-21631; }
  TIME_LIMIT=100 passes 200 in_other_lab steps
}
