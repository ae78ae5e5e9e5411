#!/usr/bin/env bats
# Broken installations. Slurm drains a node when a `required` plugin fails in a batch step.
# shellcheck disable=SC2016,SC2317

load ../helpers

required="required $PREFIX/lib/slurm/spank_muster.so"

# The functions down to the first test run inside the other lab.

try() {
  as_user "$@"
  echo "status $?"
}

# Runs a command in a batch job, so that the plugin's hooks also run for the batch step.
try_in_batch() {
  as_user sbatch --quiet -N2 -o job.out "${@:2}" --wrap "$1"'; echo "batch status $?"; touch finished'
  eventually test -e finished
  cat job.out
}

on_node() { nsenter --mount --target "$(<"$LAB/$1.pid")" "${@:2}"; }

all_idle() { [ "$(sinfo -h -o '%D %t')" = "2 idle" ]; }

report_nodes() { eventually all_idle && echo "no node drained"; }

@test "a required line in plugstack.conf works in and out of batch jobs, and drains no node" {
  steps() {
    try srun --quiet --muster -N2 muster fence
    try_in_batch "srun muster fence" --muster
    report_nodes
  }
  gives 0 "$(lines_of "status 0" "batch status 0" "no node drained")" \
    in_other_lab --plugstack "$required" steps
}

@test "a bad setting in plugstack.conf stops only the steps that ask for muster" {
  steps() {
    try srun --quiet -N2 true
    try srun --quiet --mpi=muster -N2 echo ran
    try_in_batch "srun --muster echo ran"
    report_nodes
  }
  complaint="srun: error: muster: muster's line in plugstack.conf: fanout cannot be \"wide\"; it takes a number from 1 to 4096"
  gives 0 "$(lines_of "status 0" "$complaint" "status 1" "$complaint" "batch status 1" \
    "no node drained")" in_other_lab --plugstack "$required fanout=wide" steps
}

@test "a node without muster-agent fails the step, and is not drained" {
  steps() {
    on_node n2 mount -t tmpfs tmpfs "$PREFIX/libexec/muster"
    try_in_batch "srun -N1 -n2 -w n2 echo task ran" --muster --ntasks-per-node=2
    report_nodes
  }
  run -0 in_other_lab --plugstack "$required" steps
  expect_text "$PREFIX/libexec/muster/muster-agent: No such file or directory"
  expect_no_text "task ran"
  expect_text $'batch status 1\nno node drained'
}

@test "a malformed SLURM_MUSTER_RENDEZVOUS in a batch job's environment fails no step and drains no node" {
  steps() {
    SLURM_MUSTER_RENDEZVOUS=x try_in_batch 'srun --export=ALL --muster muster fence'
    report_nodes
  }
  gives 0 "$(lines_of "batch status 0" "no node drained")" \
    in_other_lab --plugstack "$required" steps
}

@test "--mpi=muster on a submit host without the plugstack.conf line says what is missing" {
  steps() {
    try srun --quiet --mpi=muster -N2 echo task ran
    report_nodes
  }
  run -0 in_other_lab --plugstack "" steps
  expect_text "--mpi=muster needs a line for spank_muster.so in this host's plugstack.conf"
  expect_no_text "task ran"
  expect_text $'status 1\nno node drained'
}

@test "--mpi=muster on a node without the plugstack.conf line says what is missing, and drains no node" {
  steps() {
    on_node n2 mount --bind /dev/null "$LAB/plugstack.conf"
    try srun --quiet --mpi=muster -w n2 echo task ran
    report_nodes
  }
  run -0 in_other_lab --plugstack "$required" steps
  expect_text "--mpi=muster needs a line for spank_muster.so in this node's plugstack.conf"
  expect_no_text "task ran"
  expect_text $'status 1\nno node drained'
}

@test "srun --muster works without the MPI plugin" {
  steps() {
    as_user srun --quiet --mpi=muster true 2>/dev/null || echo "no MPI plugin"
    try srun --quiet --muster -N2 muster fence
    report_nodes
  }
  gives 0 "$(lines_of "no MPI plugin" "status 0" "no node drained")" \
    in_other_lab --conf "PluginDir=$(echo /usr/lib/*/slurm-wlm)" steps
}
