#!/usr/bin/env bats
# A step that only runs another launcher, or that launcher's daemons, gets no variable from muster.
# shellcheck disable=SC2016,SC2089,SC2090

load ../helpers

# Prints the variables that would tell a rank its place in the world, except those that its own
# launcher sets. Hydra fails if rank 0 ends before it has been passed the end of its input.
INHERITED='[ "$PMI_RANK" != 0 ] || cat; echo "[$RANK$WORLD_SIZE$MASTER_PORT$MUSTER_AGENT$MUSTER_RANK$PMI_JOBID]"'
export INHERITED OMPI_MCA_rmaps_base_oversubscribe=1

setup() { cd "$(as_user mktemp -d -p "$LAB/work")" || return; }

@test "the ranks of mpiexec inside salloc --muster inherit no muster variable from its daemons' step" {
  for mpiexec in mpiexec.mpich mpiexec.openmpi; do
    gives 0 "$(repeated 4 "[]")" as_user salloc --quiet --muster -N2 --ntasks-per-node=2 \
      "$mpiexec" -n 4 sh -c "$INHERITED"
  done
}

@test "an MPI program under mpiexec inside salloc --muster is one world" {
  gives 0 "size 4, nodes [0 1] [2 3], sum 6" as_user salloc --quiet --muster -N2 --ntasks-per-node=2 \
    mpiexec.mpich -n 4 "$PROGRAMS/mpi_cases.mpich" world
}

@test "the ranks of an mpirun that srun runs, directly or through a wrapper, inherit no muster variable" {
  printf '#!/usr/bin/env bash\nset -e\ncd /tmp # mpirun\nexec mpirun.openmpi --oversubscribe -n 2 \\\n sh -c "$INHERITED"\n' >job
  chmod +x job
  gives 0 "$(repeated 2 "[]")" msrun -n1 mpirun.openmpi --oversubscribe -n 2 sh -c "$INHERITED"
  gives 0 "$(repeated 2 "[]")" msrun -n1 env A=1 timeout 50 mpirun.mpich -launcher fork -n 2 sh -c "$INHERITED"
  gives 0 "$(repeated 2 "[]")" msrun -n1 bash -ec 'cd /tmp && mpirun.openmpi --oversubscribe -n 2 sh -c "$INHERITED"'
  gives 0 "$(repeated 2 "[]")" msrun -n1 ./job
  gives 0 "$(repeated 2 "[]")" msrun -n1 bash job
  gives 0 "$(repeated 2 "[]")" msrun -N2 sh -c 'mpirun.mpich -launcher fork -hosts localhost -n 1 sh -c "$INHERITED"'
}

@test "a single task that runs mpirun among other commands gets no muster variable, and a message says why" {
  gives 0 "$(lines_of "[]" "[]" \
    "muster: the task runs mpirun or mpiexec, whose ranks would inherit muster's variables, so it gets none")" \
    msrun -n1 sh -c 'mkdir out; mpirun.openmpi --oversubscribe -n 2 sh -c "$INHERITED"'
}

@test "tasks whose command mentions mpirun but does not run it get their rank variables" {
  gives 0 "$(lines_of 0 1)" msrun -N2 sh -c 'if [ -z "$SLURM_PROCID" ]; then mpirun ./app; else printenv RANK; fi'
  gives 0 0 msrun -n1 sh -c 'echo mpirun >/dev/null; printenv RANK # mpirun' mpirun
}
