#!/usr/bin/env bats
# Many ranks or agents at once, on hosts with tight limits.
# shellcheck disable=SC2317

load ../helpers

@test "256 ranks on one node wire up under a soft limit of 1,024 descriptors" {
  ulimit -Sn 1024
  for client in pmi2 pmix muster; do
    gives 0 "" spread -N1 -n256 "$PROGRAMS/wireup.$client" 0 8
  done
}

@test "24 agents join at once when net.core.somaxconn is 2" {
  steps() {
    ulimit -Sn 1024
    sysctl -qw net.core.somaxconn=2
    for node in $(sinfo --noheader --Node --format=%N); do
      ip netns exec "$node" sysctl -qw net.core.somaxconn=2
    done
    msrun -N24 --ntasks-per-node=4 "$PROGRAMS/wireup.pmi2" 0 8
  }
  gives 0 "" in_other_lab --nodes 24 steps
}
