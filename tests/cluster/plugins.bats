#!/usr/bin/env bats
# The ways to ask for muster, and what a step gets when it does or does not.
# shellcheck disable=SC2016

load ../helpers

greeting="hello from 3; 2 ranks on this node"

setup() { cd "$(as_user mktemp -d -p "$LAB/work")" || return; }

plain_srun() { as_user srun --quiet "$@"; }

# batch SCRIPT [SBATCH_OPTION...]: prints the job's output. `sbatch --wait` would poll slowly.
batch() {
  rm -f finished
  as_user sbatch --quiet -N2 --ntasks-per-node=2 -o job.out "${@:2}" --wrap "$1; touch finished" || return
  eventually test -e finished
  cat job.out
}

@test "srun --mpi=muster turns muster on" {
  gives 0 "$greeting" plain_srun --mpi=muster -N2 --ntasks-per-node=2 "$PROGRAMS/neighbours"
}

@test "srun --muster turns muster on" { gives 0 "$greeting" plain_srun --muster -N2 --ntasks-per-node=2 "$PROGRAMS/neighbours"; }

@test "srun accepts --mpi=muster and --muster together" { gives 0 "$greeting" msrun --muster -N2 --ntasks-per-node=2 "$PROGRAMS/neighbours"; }

@test "SLURM_MPI_TYPE=muster turns muster on" {
  SLURM_MPI_TYPE=muster gives 0 "$greeting" plain_srun -N2 --ntasks-per-node=2 "$PROGRAMS/neighbours"
}

@test "MpiDefault=muster turns muster on, and --mpi=none overrides it" {
  steps() {
    as_user srun --quiet -N2 --ntasks-per-node=2 "$PROGRAMS/neighbours"
    as_user srun --quiet --mpi=none sh -c 'echo "${PMI_FD:-no PMI_FD}"'
  }
  gives 0 "$(lines_of "$greeting" "no PMI_FD")" in_other_lab --conf MpiDefault=muster steps
}

@test "sbatch --muster turns muster on for the job's steps, but not for the batch script" {
  gives 0 "$(lines_of "no PMI_FD" "$greeting")" \
    batch 'echo "${PMI_FD:-no PMI_FD}"; srun "$PROGRAMS/neighbours"' --muster
}

@test "sbatch --muster passes its settings on to the job's steps" {
  gives 0 "rank 0 listens at 10.77.1.2 port 23456" \
    batch 'srun -N1 -n1 --ntasks-per-node=1 -w n1 "$PROGRAMS/wire_up" | grep listens | sed s/23457/23456/' \
    -w n1,n2 --muster=env=none,ports=23456-23457
}

@test "salloc --muster turns muster on for the job's steps" {
  gives 0 "$greeting" as_user salloc --quiet --muster -N2 --ntasks-per-node=2 srun "$PROGRAMS/neighbours"
}

@test "srun --mpi=none overrides the job's --muster, but not a --muster on the same srun" {
  show='echo ${MUSTER_RANK:-off}'
  gives 0 "$(lines_of off off off 0 0)" as_user env SHOW="$show" salloc --quiet --muster -n1 sh -c '
    srun --mpi=none sh -c "$SHOW"
    srun --mpi none sh -c "$SHOW"
    SLURM_MPI_TYPE=none srun sh -c "$SHOW"
    srun --muster --mpi=none sh -c "$SHOW"
    srun sh -c "$SHOW" --mpi=none'
}

@test "muster works under srun --export=NONE" { gives 0 "$greeting" msrun --export=NONE -N2 --ntasks-per-node=2 "$PROGRAMS/neighbours"; }

@test "a step that does not ask for muster gets no variable, descriptor or process from it" {
  look='env | grep -E "^(SLURM_)?(MUSTER|PMI)" | grep -v ^MUSTER_NCCL_LIBRARY=
    find /proc/$$/fd -lname "socket:*"
    pgrep -l ^muster-
    echo looked'
  gives 0 "$(repeated 2 looked)" plain_srun -N2 sh -c "$look"
}

@test "a step with --mpi=none inside a muster step gets no PMI_FD or MUSTER_RANK" {
  gives 0 "nothing" msrun -n1 srun --quiet --overlap --mpi=none \
    sh -c 'echo "${PMI_FD:-}${MUSTER_RANK:-}nothing"'
}

@test "a program launched without muster names the missing flag" {
  run -1 plain_srun -N2 "$PROGRAMS/neighbours"
  expect_text "one of 2 tasks of a step that was started without muster; add --mpi=muster to srun"
}

@test "Slurm's own --mpi=pmi2 works with muster's plugins installed" {
  gives 0 "$(repeated 2 "no muster")" plain_srun --mpi=pmi2 -N2 \
    sh -c '[ -S "/proc/self/fd/$PMI_FD" ] && echo "${MUSTER_RANK:-no muster}"'
}

@test "each node has one agent, which runs as the user beside the tasks" {
  gives 0 "$(repeated 8 "nobody nobody nogroup muster-agent")" msrun -N4 --ntasks-per-node=2 sh -ec '
    muster fence
    ps -o ruser=,euser=,egroup=,comm= --ppid "$PPID" | grep muster- | xargs
    muster fence'
}

@test "no agent or hub outlives its step" {
  run -0 msrun -N4 sh -ec 'muster fence; pgrep -c ^muster-; muster fence'
  expect_output "$(repeated 4 5)"
  gone() { ! pgrep -r D,R,S,T ^muster-; }
  eventually gone
}

@test "the step's secret is not in the environment or command line of any task, agent or hub" {
  # srun's own prolog inherits the variable that carries the secret.
  printf '#!/bin/sh\nprintenv SLURM_MUSTER_RENDEZVOUS >rendezvous\n' >prolog
  chmod +x prolog
  run -0 msrun -N2 --ntasks-per-node=2 --prolog="$PWD/prolog" sh -ec '
    muster fence
    for pid in $$ $(pgrep ^muster-); do cat /proc/$pid/cmdline /proc/$pid/environ; done | tr "\0" "\n"
    muster fence'
  secret=$(cut -d/ -f3 rendezvous)
  [[ $secret =~ ^[0-9a-f]{64}$ ]]
  expect_text PMI_FD=
  expect_text /muster-agent
  expect_text /muster-hub
  expect_no_text "$secret"
  expect_no_text SLURM_MUSTER
}

@test "srun exits with the tasks' exit code" {
  run -5 msrun -N2 sh -c 'muster fence; exit $((MUSTER_RANK * 5))'
}
