#!/usr/bin/env bats
# The hub and the agents, however Slurm lays the ranks out and whenever nodes finish.
# shellcheck disable=SC2016

load ../helpers

# laid_out SIZE MAPPING RANKS_OF_EACH_NODE SRUN_OPTION...
laid_out() {
  local size=$1 mapping=$2 node=0 ranks nodes=() layout=()
  IFS='|' read -ra nodes <<<"$3"
  shift 3
  for ranks in "${nodes[@]}"; do
    layout+=("  node $node (n$((node + 1))): $ranks")
    node=$((node + 1))
  done
  run msrun -n "$size" "$@" muster check
  expect_check "$size ranks on $node nodes" "${layout[@]}"
  gives 0 "$(repeated "$size" "$mapping" && repeated "$size" ok)" \
    msrun -n "$size" "$@" "$TESTS/programs/pmi1_cases.py" mapping
  passes "$size" msrun -n "$size" "$@" "$PROGRAMS/api_cases" identity
}

# leaves_early NODE FANOUT
leaves_early() {
  LEAVER=$1 passes 8 spread -N4 -n8 --muster=fanout="$2" sh -ec '
    AGENT=$(pgrep -P "$PPID" -x muster-agent)
    export AGENT
    exec "$PROGRAMS/api_cases" early-exit'
}

@test "a block distribution gives the right layout and process mapping" {
  laid_out 8 "(vector,(0,4,2))" "ranks 0-1|ranks 2-3|ranks 4-5|ranks 6-7" -N4 -O -m block
}

@test "a cyclic distribution gives the right layout and process mapping" {
  laid_out 6 "(vector,(0,3,1),(0,3,1))" "ranks 0,3|ranks 1,4|ranks 2,5" -w 'n[1-3]' -O -m cyclic
}

@test "a plane distribution gives the right layout and process mapping" {
  laid_out 8 "(vector,(0,2,2),(0,2,2))" "ranks 0-1,4-5|ranks 2-3,6-7" -w n1,n2 -m plane=2 --exclusive
}

@test "an uneven distribution gives the right layout and process mapping" {
  laid_out 7 "(vector,(0,3,2),(3,1,1))" "ranks 0-1|ranks 2-3|ranks 4-5|rank 6" -N4 -O
}

@test "an arbitrary distribution gives the right layout and process mapping" {
  export SLURM_HOSTFILE=$LAB/work/hostfile
  lines_of n3 n1 n1 n2 n3 >"$SLURM_HOSTFILE"
  laid_out 5 "(vector,(2,1,1),(0,1,2),(1,2,1))" "ranks 1-2|rank 3|ranks 0,4" -m arbitrary
}

@test "muster check passes with a single rank" {
  run msrun -w n2 muster check
  expect_check "1 rank on 1 node" "  node 0 (n2): rank 0"
}

@test "fanout sets the shape of the agents' tree, whose links are reused from one fence to the next" {
  # Each node counts the other nodes that its agent is connected to.
  count='links() { ss -Htnp | awk "/^ESTAB.*muster-agent/ && \$5 !~ /^10.77.0.1:/ { print \$4, \$5 }" | sort; }
    muster fence; before=$(links); muster fence; muster fence; after=$(links); muster fence
    [ "$before" = "$after" ] && echo "$MUSTER_NODE:$(echo "$after" | cut -d" " -f2 | cut -d: -f1 | sort -u | wc -l)"'
  gives 0 "$(lines_of 0:1 1:2 2:2 3:1)" msrun -N4 --muster=fanout=1 sh -c "$count"
  gives 0 "$(lines_of 0:2 1:2 2:1 3:1)" msrun -N4 --muster=fanout=2 sh -c "$count"
  PMI_FANOUT=3 gives 0 "$(lines_of 0:3 1:1 2:1 3:1)" msrun -N4 sh -c "$count"
}

@test "muster check passes through the deep trees of fanout 1 and 2" {
  for fanout in 1 2; do
    run spread -N4 -n8 -m cyclic --muster=fanout=$fanout muster check
    expect_check "8 ranks on 4 nodes" "  node 0 (n1): ranks 0,4" "  node 1 (n2): ranks 1,5" \
      "  node 2 (n3): ranks 2,6" "  node 3 (n4): ranks 3,7"
  done
}

@test "steps that share nodes keep their keys apart" {
  cd "$(as_user mktemp -d -p "$LAB/work")"
  # No step reads until all have written.
  export TASK='muster put key "$0"; muster fence
    [ "$MUSTER_RANK" != 0 ] || muster publish key "$0"
    touch "$0"
    until [ -e a ] && [ -e b ] && [ -e c ]; do sleep 0.05; done
    echo "$0 $(muster get key) $(muster fetch key)"'
  gives 0 "$(repeated 4 "a a a" && repeated 4 "b b b" && repeated 4 "c c c")" \
    as_user salloc --quiet -N2 --ntasks-per-node=2 sh -c '
      for name in a b c; do srun --overlap --mpi=muster sh -ec "$TASK" $name & done; wait'
}

@test "the other nodes keep working after the tree's root node finishes" { leaves_early 0 2; }
@test "the other nodes keep working after an inner node of the tree finishes" { leaves_early 1 1; }
@test "the other nodes keep working after a leaf node of the tree finishes" { leaves_early 3 2; }

@test "a node whose ranks exit right after a fence of 16 MiB still forwards the fence's data" {
  passes 4 msrun -N4 --muster=fanout=1 "$PROGRAMS/api_cases" last-fence
}
