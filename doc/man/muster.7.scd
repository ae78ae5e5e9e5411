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
*--muster* of the job around it. Every way but *MpiDefault* counts as naming
muster, which affects some defaults.

If a rank fails while others need it, muster prints a message that names the
rank. It then ends the step with SIGTERM, and later SIGKILL. A node that is only
silent gets a warning.

*MPI_Comm_spawn* starts a further step inside the job.

A task can run one MPI program at a time. In a step of one task it can run many:
each is a world of one, and an abort in a program that the task has started ends
only that program.

# SETTINGS

Settings come from the plugstack.conf line, then *PMI_FANOUT*, then
*MUSTER_OPTIONS*, then *--muster*; later sources override earlier ones. An
unknown name or a bad value is refused before anything is launched.

A _time_ is a number of seconds, a number with a unit (250ms, 2m, 1.5h), or one
of Slurm's forms MM:SS, HH:MM:SS, D-HH, D-HH:MM and D-HH:MM:SS. For *warn* and
*timeout*, *none*, *UNLIMITED*, *INFINITE* and *-1* all mean no limit.

*fanout*=_count_
	Children of each agent in a tree, from 1 to 4096. Default: 16.

*warn*=_time_
	How long a wait lasts before muster reports the missing ranks. Default: 60s.

*timeout*=_time_
	How long a wait lasts before it ends the step. Default: *none*.

*on-failure*=*end*|*continue*
	Whether a wait that cannot finish ends the step, or gives the waiters an
	error. Default: *end*, or *continue* under *--no-kill* and
	*--kill-on-bad-exit=0*.

*grace*=_time_
	How long the tasks have from SIGTERM to SIGKILL. With 0 they get only
	SIGKILL. Default: 30s.

*pmi*=*auto*|*fd*|*port*
	Whether PMI clients get *PMI_FD* and *PMI_SIZE*, or *PMI_PORT* and *PMI_ID*.
	With *auto*, a step of one task has *port*, and any other *fd*.
	Default: *auto* where muster is named, else *port*.

*interface*=[^]_entry_[+_entry_...]
	Where agents and ranks listen. An entry is a name (ib0), a pattern (eth\*),
	an address or a subnet (10.1.0.0/16). Each node uses the first entry that
	matches. A name that ends in a letter and matches no interface exactly is a
	prefix (ib). A list that starts with ^ names the interfaces to leave out of
	the automatic choice; wanted and excluded entries cannot be mixed. With the
	default, *auto*, the nodes find the fastest network that all of them can
	reach.

*ports*=_first_-_last_
	The ports of agents and ranks, and those reserved for frameworks, within
	1024-65535. A node may need 1 port, 2 more with *env=torch*, and another 2
	with *env=paddle*. A smaller range is refused. Default: *auto*. The hub's
	port is in Slurm's *SrunPortRange*.

*env*=*none*|_framework_[+_framework_...]
	Whose variables to export: *torch* (also for torchrun, Lightning and JAX),
	*paddle* (those and PaddlePaddle's) or *vw*. Default: *torch* where muster is
	named, else *none*.

*torch-store*=*on*|*off*
	Whether muster serves PyTorch's store on each node, in place of rank 0.
	Default: *off*.

*watch*=*on*|*off*
	Whether a wait inside MPI, NCCL, Gloo or JAX counts for *warn* and *timeout*.
	muster then prints the ranks' stacks. Default: *off*.

*report*=_file_
	Where to write the step's outcome, as one JSON object. %j is the job's number,
	%s the step's, and %% a percent sign. Default: nowhere.

*stats*=*on*|*off*
	Whether to print the time of each start-up phase at the end of the step.
	Default: *off*.

*debug*=*off*|*on*|*trace*
	With *on*, log events such as a refused client or a closed link on srun's
	stderr, with the time and the node. With *trace*, also log each request of
	each rank. Values, secrets and NCCL ids are never logged. Default: *off*.

# ENVIRONMENT

A task that only runs *mpirun* or its daemons gets nothing. Nor does an
interactive shell under *--pty*, unless it is the step's only task: then it gets
only the variables by which MPI libraries find muster. Any other task gets:

*MUSTER_RANK*, *MUSTER_SIZE*
	Its rank, and the number of ranks.

*MUSTER_LOCAL_RANK*, *MUSTER_LOCAL_SIZE*
	The same, on its node.

*MUSTER_NODE*, *MUSTER_NODE_COUNT*
	Its node's number from 0, and the number of nodes.

*MUSTER_AGENT*, *MUSTER_EXPORTED*
	The name of the agent's socket, and the names of the variables that muster
	set.

*PMI_RANK*, *PMI_JOBID*, *PMI_FD*, *PMI_SIZE*, *PMI_PORT*, *PMI_ID*, *PMIX\_*...
	For PMI and PMIx clients. The setting *pmi* chooses between *PMI_FD* with
	*PMI_SIZE* and *PMI_PORT* with *PMI_ID*.

*PMI_MUSTER*
	The agent's socket and the rank, for containers that get only PMI's variables.

*PMI_SPAWNED*
	1 in a process that was spawned.

*MUSTER_RESTART_COUNT*
	Under *muster retry*, how often the step has run before.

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
	An address of rank 0's node, and ports that are reserved there, unless they
	are set already.

*NCCL_SOCKET_IFNAME*, *GLOO_SOCKET_IFNAME*
	Only where the library's own choice cannot be reached, and you have not
	configured an interface for it.

With *env=paddle*, also *PADDLE\_*... and *FLAGS_selected_gpus*. With *env=vw*,
*MUSTER_VW_ARGS*: the options with which *vw* joins the step's spanning tree.

A container must keep these variables and the host's network namespace.

# FILES

_plugstack.conf_
	Enables muster, with the line *optional*
	_prefix_/lib/slurm/spank_muster.so [_name_=_value_...]

_prefix_/lib/slurm/mpi_muster.so
	Must be in Slurm's *PluginDir* for *--mpi=muster*, and be built for that
	exact release of Slurm.

_prefix_/lib/muster/compat
	Drop-ins for Slurm's libpmi and libpmi2, chosen with *LD_LIBRARY_PATH*.

/tmp/$MUSTER_AGENT
	The step's private directory on a node, for the node's topology and PMIx
	clients' temporary files. It is made on first use, and removed with the step.

/dev/shm/$MUSTER_AGENT
	The PMIx values that libpmix 3 and 4 read. It is removed with the step.

# LIMITS

Steps cannot connect to each other, unless one has spawned the other. libpmix 5
or 6 keeps each value that it has been sent, and needs *PMIX_GET_REFRESH_CACHE*
to see a change. muster does not see the death of a Paddle rank, or of a PyTorch
or JAX rank that uses a port of your own. All nodes of a step must have the same
release of muster.

# SEE ALSO

*muster*(1), *libmuster*(3), *srun*(1), and the doc folder of
muster's source.
