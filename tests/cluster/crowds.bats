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

# Without Slurm, whose own connections to srun can fail under this limit.
@test "127 and 128 agents join at once when net.core.somaxconn is 2" {
  step() {
    ulimit -Sn 1024
    ip link set lo up
    sysctl -qw net.core.somaxconn=2
    as_user muster run -n "$1" --nodes "$1" muster check >/dev/null
  }
  for nodes in 127 128; do gives 0 "" unshare --net bash -ec "$(declare -f); step $nodes"; done
}
