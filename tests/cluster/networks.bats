#!/usr/bin/env bats
# Which address a node uses, and when muster sets NCCL's and Gloo's interfaces, on nodes whose
# interfaces are not all reachable.
# shellcheck disable=SC2016,SC2317

load ../helpers

# For each node: MASTER_ADDR, where its agent listens, and the two libraries' interfaces. The
# allreduce shows that the ranks do reach each other.
addresses() {
  msrun --ntasks-per-node=1 "$@" sh -ec 'muster check >/dev/null
    own=$(ss -Hltnp not src 127.0.0.1 | awk "/muster-agent/ { print \$4 }")
    echo "$SLURMD_NODENAME $MASTER_ADDR ${own%:*} ${NCCL_SOCKET_IFNAME:--} ${GLOO_SOCKET_IFNAME:--}"
    muster fence'
}

# put_first NODE INTERFACE ADDRESS: adds an unreachable interface that is listed before eth0.
put_first() {
  local address
  address=$(getent hosts "$1")
  ip -n "$1" link delete eth0
  add_dead_end "$@"
  plug "$1" eth0 "${address%% *}/16" br0
  # eth0 has another hardware address by now.
  ip neighbour flush all
  ip -all netns exec ip neighbour flush all >/dev/null
}

@test "networks: with a single network, no interface is set for NCCL or Gloo" {
  gives 0 "$(lines_of "n1 10.77.1.2 10.77.1.2 - -" "n2 10.77.1.2 10.77.1.3 - -")" addresses -w n1,n2
}

@test "networks: a fabric is preferred, unless one node lacks it or the interface setting overrides it" {
  steps() {
    for node in 1 2; do plug "n$node" ib0 "10.88.0.$node/24" fabric; done
    addresses -w n1,n2
    addresses -w n1,n2 --muster=interface=eth0 | sed 's/^/eth0: /'
    addresses -N3 | sed 's/^/three: /'
  }
  gives 0 "$(lines_of "n"{"1 10.88.0.1 10.88.0.1","2 10.88.0.1 10.88.0.2"}" - -" \
    "eth0: n"{"1 10.77.1.2 10.77.1.2","2 10.77.1.2 10.77.1.3"}" - -" \
    "three: n"{"1 10.77.1.2 10.77.1.2 =eth0","2 10.77.1.2 10.77.1.3 =eth0","3 10.77.1.2 10.77.1.4 -"}" -")" \
    in_other_lab --nodes 3 steps
}

@test "networks: an interface with the same address on every node, such as docker0, is not chosen" {
  steps() {
    for node in n1 n2; do put_first "$node" docker0 172.17.0.1/16; done
    addresses -N2
    # A duplicate address is not chosen either if its interface looks like a fabric.
    for node in n1 n2; do add_dead_end "$node" ib0 172.18.0.1/16; done
    addresses -N2 | sed 's/^/ib0: /'
  }
  gives 0 "$(lines_of "n1 10.77.1.2 10.77.1.2 - -" "n2 10.77.1.2 10.77.1.3 - -" \
    "ib0: n1 10.77.1.2 10.77.1.2 =eth0 -" "ib0: n2 10.77.1.2 10.77.1.3 =eth0 -")" in_other_lab steps
}

@test "networks: NCCL_SOCKET_IFNAME is set to avoid an unreachable first interface, unless the user has set it" {
  steps() {
    put_first n2 eno1 192.168.5.2/24
    addresses -N2 | sed 's/^/one: /'
    put_first n1 eno1 192.168.5.1/24
    addresses -N2 | sed 's/^/both: /'
    NCCL_SOCKET_IFNAME=mine addresses -N2 | sed 's/^/variable: /'
    echo NCCL_SOCKET_IFNAME=mine >"$LAB/work/.nccl.conf"
    addresses -N2 | sed 's/^/file: /'
  }
  n1="n1 10.77.1.2 10.77.1.2" n2="n2 10.77.1.2 10.77.1.3"
  gives 0 "$(lines_of "one: $n1 - -" "one: $n2 =eth0 -" "both: "{"$n1","$n2"}" =eth0 -" \
    "variable: "{"$n1","$n2"}" mine -" "file: "{"$n1","$n2"}" - -")" in_other_lab steps
}

# An NCCL id holds the address that its maker listens at, from its thirteenth byte on.
@test "networks: the real NCCL picks an unreachable interface by itself, and a reachable one under muster" {
  export ADDRESS_IN_ID='import ctypes, os, socket
id = ctypes.create_string_buffer(128)
assert ctypes.CDLL(os.environ.get("MUSTER_NCCL_LIBRARY", "libnccl.so.2")).ncclGetUniqueId(id) == 0
print(socket.inet_ntoa(id[12:16]))'
  steps() {
    put_first n1 docker0 172.17.0.1/16
    put_first n2 eno1 192.168.5.2/24
    msrun --muster=env=none -N2 python3 -c "$ADDRESS_IN_ID" | sed 's/^/alone: /'
    msrun -N2 python3 -c "$ADDRESS_IN_ID"
  }
  gives 0 "$(lines_of "alone: "{10.77.1.2,192.168.5.2} 10.77.1.{2,3})" in_other_lab steps
}

@test "networks: where names resolve to 127.0.1.1, each node gives Gloo its own interface's name" {
  steps() {
    ip -n n2 -batch - <<<"link set eth0 down"$'\n'"link set eth0 name enp3s0"$'\n'"link set enp3s0 up"
    eventually is_up n2 enp3s0
    resolve_own_names_to_loopback n1 n2
    addresses -N2
    GLOO_SOCKET_IFNAME=mine addresses -N2 | sed 's/^/set: /'
    # Run on n1, srun reaches that node's own agent through loopback.
    export -f as_user msrun addresses
    nsenter --net --mount --uts --target "$(cat "$LAB/n1.pid")" bash -c 'addresses -N2' | sed 's/^/on n1: /'
  }
  n1="n1 10.77.1.2 10.77.1.2 -" n2="n2 10.77.1.2 10.77.1.3 -"
  gives 0 "$(lines_of {,"on n1: "}{"$n1 eth0","$n2 enp3s0"} "set: "{"$n1","$n2"}" mine")" in_other_lab steps
}

@test "networks: IPv6 alone is enough, and nodes agree on it though one has IPv4 too" {
  steps() {
    addresses -N2
    msrun -N2 printenv JAX_COORDINATOR_ADDRESS | sed 's/[0-9]*$//'
    add_dead_end n1 ib0 10.88.0.1/24
    addresses -N2 | sed 's/^/mixed: /'
    msrun --muster=env=vw -N2 true 2>&1 | grep -o 'Vowpal.*' | uniq
  }
  gives 0 "$(lines_of "n1 fd77::2 [fd77::2] - -" "n2 fd77::2 [fd77::3] - -" "[fd77::2]:" "[fd77::2]:" \
    "mixed: n1 fd77::2 [fd77::2] =eth0 -" "mixed: n2 fd77::2 [fd77::3] - -" \
    "Vowpal Wabbit needs IPv4, and the nodes share only IPv6")" in_other_lab --ipv6 steps
}

@test "networks: nodes that cannot reach each other at all are named, and the tasks still run" {
  steps() {
    add_dead_end n1 ib0 10.88.0.1/24
    ip -n n2 route add prohibit 10.77.1.2
    msrun -N2 printenv MASTER_ADDR
  }
  gives 0 "$(lines_of 10.77.1.2 10.77.1.2 "muster: no address of n1 can be reached from every node \
(n2 misses 10.88.0.1, n2 misses 10.77.1.2); going on with 10.77.1.2")" in_other_lab steps
}
