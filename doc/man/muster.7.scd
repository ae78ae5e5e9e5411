muster(7)

# NAME

muster - wire-up for the ranks of a Slurm step

# SYNOPSIS

*srun --mpi=muster* ...++
*srun*|*sbatch*|*salloc* *--muster*[=_name_=_value_,...] ...

# DESCRIPTION

muster lets the tasks of a step find each other. It serves PMI-1, PMI-2 and PMIx
clients, and so MPI programs, as well as *libmuster*(3) and *muster*(1). A hub
runs beside srun and an agent on each node, all as the job's user.

*SLURM_MPI_TYPE=muster*, and *MpiDefault=muster* in slurm.conf, turn it on too.
*--muster* wins over another MPI plugin. *srun --mpi=none* turns off the
*--muster* of the job around it. All ways but *MpiDefault* name muster.

A step whose fence or other collective waits for a rank that has ended is ended,
with a message that names the rank, by SIGTERM and later SIGKILL.

# SETTINGS

Settings come from the plugstack.conf line, then *PMI_FANOUT*, then
*MUSTER_OPTIONS*, then *--muster*; the later wins. A mistake is refused before
anything is launched. A _time_ is 90 (seconds), 250ms, 2m, 1.5h, 1:30 or *none*.

*fanout*=_count_
	Children of each agent in a tree, from 1 to 4096. Default: 16.

*warn*=_time_
	How long a wait lasts before the ranks that it lacks are named.
	Default: 60s.

*timeout*=_time_
	How long a wait lasts before it ends the step. Default: *none*.

*on-failure*=*end*|*continue*
	Whether a wait that cannot finish ends the step, or gives the waiters an
	error. Default: *end*, or *continue* under *--no-kill* and
	*--kill-on-bad-exit=0*.

*grace*=_time_
	How long the tasks have from SIGTERM to SIGKILL. With 0 they get only
	SIGKILL. Default: 30s.

*pmi*=*fd*|*port*
	Whether PMI clients get *PMI_FD* and *PMI_SIZE*, or *PMI_PORT* and *PMI_ID*.
	Default: *fd* where muster is named, else *port*.

*interface*=_name_[+_name_...]
	Where agents and ranks listen, such as ib0 or eth\*. With the default,
	*auto*, the nodes find the fastest network that all of them can reach.

*ports*=_first_-_last_
	Their ports, and those that are held for frameworks, within 1024-65535.
	Default: *auto*. The hub's port is in Slurm's *SrunPortRange*.

*env*=*none*|_framework_[+_framework_...]
	Whose variables to export: *torch* (also for torchrun, Lightning and JAX),
	*paddle* (those and PaddlePaddle's) or *vw*. Default: *torch* where muster is
	named, else *none*.

*torch-store*=*on*|*off*
	Whether muster serves PyTorch's store on each node, in place of rank 0. A
	rank that dies or never calls init_process_group is then reported. Default:
	*off*.

*stats*=*on*|*off*
	Whether to print, at the end of the step, where its start-up time went.
	Default: *off*.

# ENVIRONMENT

A task that only runs *mpirun* or its daemons, and an interactive shell under
*--pty*, get nothing. Any other task gets:

*MUSTER_RANK*, *MUSTER_SIZE*
	Its rank, and the number of ranks.

*MUSTER_LOCAL_RANK*, *MUSTER_LOCAL_SIZE*
	The same, on its node.

*MUSTER_NODE*, *MUSTER_NODE_COUNT*
	Its node's number from 0, and the number of nodes.

*MUSTER_AGENT*, *MUSTER_EXPORTED*
	The name of the agent's socket, and the names of the variables that muster
	set.

*PMI_FD*, *PMI_RANK*, *PMI_SIZE*, *PMI_JOBID*, *PMIX\_*...
	What PMI and PMIx clients look for.

*MPIR_CVAR_PMI_VERSION*, *I_MPI_NODEMAP_ALGORITHM*
	What MPICH and Intel MPI need, unless they are set already.

With *env=torch* or *env=paddle*:

*RANK*, *WORLD_SIZE*, *LOCAL_RANK*, *LOCAL_WORLD_SIZE*
	As above. If you have set one of these or of the next three to a value that
	contradicts the step, muster sets none of them.

*NODE_RANK*, *GROUP_RANK*, *GROUP_WORLD_SIZE*
	Its node's number, which is 0 for rank 0's, and the number of nodes.

*MUSTER_DEVICE*
	Its number among the node's tasks that see the same GPUs, modulo the number
	of those GPUs.

*MUSTER_TORCH_STORE_PORT*
	Where the Python package reaches muster's PyTorch store, on loopback. With
	*torch-store=on*, *MASTER_ADDR* and *MASTER_PORT* name that too.

*MASTER_ADDR*, *MASTER_PORT*, *JAX_COORDINATOR_ADDRESS*, *PET\_*...
	An address of rank 0's node, and ports that are held there, unless they are
	set already.

*NCCL_SOCKET_IFNAME*, *GLOO_SOCKET_IFNAME*
	Only where the library's own choice cannot be reached, and it has not been
	told another.

With *env=paddle*, also *PADDLE\_*... and *FLAGS_selected_gpus*. With *env=vw*,
*MUSTER_VW_ARGS*: the options with which *vw* joins the step's spanning tree.

A container must keep these variables and the host's network namespace.

# FILES

_plugstack.conf_
	Enables muster, with the line *optional*
	_prefix_/lib/slurm/spank_muster.so [_name_=_value_...]

_prefix_/lib/slurm/mpi_muster.so
	Must be in Slurm's *PluginDir* for *--mpi=muster*, and be built for that
	very release of Slurm.

_prefix_/lib/muster/compat
	Drop-ins for Slurm's libpmi and libpmi2, chosen with *LD_LIBRARY_PATH*.

# LIMITS

There is no spawn. muster does not see the death of a task that only reads its
variables, such as PyTorch without *torch-store=on*.

# SEE ALSO

*muster*(1), *libmuster*(3), *srun*(1), and the doc folder of
muster's source.
