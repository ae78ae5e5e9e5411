#!/usr/bin/env bats
# Under MpiDefault=muster, a job that never asked for muster behaves as it did before.
# shellcheck disable=SC2016,SC2317

load faults
load ../mpi

by_default() { in_other_lab --conf MpiDefault=muster "$@"; }

plain_srun() { as_user srun --quiet "$@"; }

# What frameworks take as a sign that their tasks are one world.
world_signs() {
  "$@" env | grep -oE '^(RANK|WORLD_SIZE|LOCAL_RANK|MASTER_ADDR|PET_NNODES|PMI_SIZE)=' | sort -u | xargs
}
ALL_SIGNS="LOCAL_RANK= MASTER_ADDR= PET_NNODES= PMI_SIZE= RANK= WORLD_SIZE="

@test "MpiDefault=muster: RANK and WORLD_SIZE are set only if the user asks, in nested and interactive steps too" {
  steps() {
    echo "[$(world_signs plain_srun -N2)]"
    echo "[$(world_signs plain_srun -N2 srun --overlap -n1 -N1)]"
    echo "[$(world_signs as_user salloc --quiet -N2 srun --interactive --preserve-env srun)]"
    world_signs plain_srun -N2 --mpi muster
    world_signs plain_srun -N2 --muster
    SLURM_MPI_TYPE=muster world_signs plain_srun -N2
    world_signs as_user salloc --quiet --muster -N2 srun
    world_signs plain_srun --mpi=muster -n2 sh -c '[ $SLURM_PROCID = 1 ] || srun --overlap "$0"'
    MUSTER_OPTIONS=env=torch,pmi=fd world_signs plain_srun -N2
  }
  run -0 by_default steps
  expect_output "$(repeated 3 "[]"; repeated 6 "$ALL_SIGNS")"
}

@test "MpiDefault=muster: a setting in plugstack.conf applies whether or not the user asks for muster" {
  steps() {
    world_signs plain_srun -N2
    world_signs msrun -N2
  }
  gives 0 "$(repeated 2 "$ALL_SIGNS")" \
    by_default --plugstack "optional $PREFIX/lib/slurm/spank_muster.so env=torch pmi=fd" steps
}

@test "MpiDefault=muster: MPI programs form one world, also twice in a task and through muster exec" {
  steps() {
    for mpi in mpich openmpi; do
      plain_srun -N2 --ntasks-per-node=2 sh -ec '"$0" world; "$0" world; muster exec "$0" world' \
        "$PROGRAMS/mpi_cases.$mpi"
    done
  }
  gives 0 "$(repeated 6 "$EVEN_WORLD")" by_default steps
}

@test "MpiDefault=muster: Slurm's libpmi2 gives the same results as under --mpi=pmi2" {
  steps() {
    # The program's name is in a variable, so muster cannot inspect it, and offers it PMI_PORT.
    plain_srun -N2 --ntasks-per-node=2 sh -c '"$0" 1 8 >/dev/null && echo $PMI_RANK' "$PROGRAMS/wireup.pmi2"
    for mpi in "" --mpi=pmi2; do
      plain_srun ${mpi:+"$mpi"} -N2 --ntasks-per-node=2 sh -c "$PROGRAMS/pmi2_library_cases slurm facts" |
        grep -v network | sort >"out$mpi"
    done
    [ -s out ] && diff out out--mpi=pmi2
  }
  gives 0 "$(lines_of 0 1 2 3)" by_default steps
}

@test "MpiDefault=muster: the verdict on a task farm suggests --mpi=none, under which the farm runs" {
  steps() {
    farm='[ $SLURM_PROCID = 1 ] || exec "$0" world'
    plain_srun -N2 sh -c "$farm" "$PROGRAMS/mpi_cases.mpich" 2>&1 | grep ^muster:
    msrun -N2 sh -c "$farm" "$PROGRAMS/mpi_cases.mpich" 2>&1 | grep ^muster:
    plain_srun --mpi=none -N2 sh -c "$farm" "$PROGRAMS/mpi_cases.mpich"
  }
  run -0 by_default steps
  verdict="muster: fence 1 cannot complete: rank 1 on n2 exited with code 0 before joining; 1 rank was waiting"
  expect_output "$(lines_of "$verdict; by the site's default a step's tasks are one MPI world, so if these \
are meant to be independent, use srun --mpi=none" "$verdict" "size 1, nodes [0], sum 0")"
}

@test "MpiDefault=muster: srun makes no extra request of slurmctld" {
  steps() {
    for mpi in --mpi=none ""; do
      sdiag --reset >/dev/null
      plain_srun ${mpi:+"$mpi"} -N2 true
      sdiag | grep -oE 'REQUEST_[A-Z_]+ .*count:[1-9]' | cut -d' ' -f1 | grep -v 'STATS\|COMPLETE' | sort >"rpcs$mpi"
    done
    grep -q REQUEST_RESOURCE_ALLOCATION rpcs && comm -13 rpcs--mpi=none rpcs
  }
  gives 0 "" by_default steps
}

@test "MpiDefault=muster: under proctrack/pgid a step ends as soon as its tasks exit or are killed" {
  steps() {
    TIME_LIMIT=20 plain_srun -N2 echo ran
    TIME_LIMIT=20 plain_srun -n1 sh -c 'scancel --signal=KILL $SLURM_JOB_ID.0; sleep 50' 2>/dev/null
    echo "status $?"
    eventually no_job_is_left
  }
  gives 0 "$(lines_of ran ran "status 137")" by_default --conf ProctrackType=proctrack/pgid steps
}

@test "MpiDefault=muster: no value of PMI_FANOUT stops a step" {
  steps() { for width in 8192 0 wide; do PMI_FANOUT=$width plain_srun -N2 echo ran; done; }
  gives 0 "$(repeated 6 ran)" by_default steps
  PMI_FANOUT=8192 gives 0 ran msrun echo ran
}
