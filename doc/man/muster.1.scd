muster(1)

# NAME

muster - run ranks without Slurm, share keys from a shell, inspect and retry steps, and check a cluster

# SYNOPSIS

*muster run* [_option_...] _program_ [_argument_...]++
*muster put* _key_ [_value_]++
*muster fence*++
*muster get* [*-r*] _key_++
*muster publish* _key_ [_value_]++
*muster fetch* [*-r*] [*-t* _time_] _key_++
*muster exec* _program_ [_argument_...]++
*muster check*++
*muster bench* [_option_...]++
*muster status* [_job_[._step_]] [*--json*] [*--watch*]++
*muster stacks* [_job_[._step_]] [*--full*] [*--json*]++
*muster retry* [*--max* _count_] *--* *srun* _argument_...++
*muster doctor* [_option_...]

# COMMANDS

All but *run*, *status*, *stacks*, *retry* and *doctor* work only inside a task of
*srun --mpi=muster* or *muster run*.

*run*
	Run _program_ as several ranks on this machine. Signals are passed on to
	the ranks, and only rank 0 gets stdin.

*put*
	Store _value_, or else stdin, for all ranks to get after the next fence.

*fence*
	Wait for all ranks, and make their puts visible.

*get*
	Print a value. Fails at once if the key is absent.

*publish*
	Publish _value_, or else stdin, with no fence. A key is published once.

*fetch*
	Print a published value, waiting for it if need be.

*exec*
	Run _program_ with a fresh *PMI_FD*, behind a wrapper that has closed it,
	after a program that has shut it down, or in a task that has *PMI_PORT*.

*check*
	Print the layout, and test the store, the collectives and PMI. Every task
	must run it; rank 0 reports.

*bench*
	Time allreduce and fence. Every task must run it; rank 0 reports.

*status*
	Show what the ranks of a running step wait for. With no _job_, show all of
	your steps.

*stacks*
	Show where the ranks of a running step are, with equal stacks merged. Python
	frames need py-spy beside the job's python, or in its PATH.

*retry*
	Run srun, and run it again when its step fails, with *MUSTER_RESTART_COUNT*
	counting from 0. If the job has a spare node, leave out a node that was lost,
	or that had the first failure twice. A cancelled step is not run again.

*doctor*
	Check the installation on this host, and say how to fix it: the daemons,
	libhwloc, libdw, the kernel's tcp_diag, NCCL, limits, _slurm.conf_,
	_plugstack.conf_ and both plugins. It changes nothing, and needs no
	privilege. *SLURM_CONF* names the configuration, as for Slurm's own commands.

# OPTIONS

Numbers on the command line are decimal, even with a leading zero: *-n 010* is
ten.

*-h*, *--help*
	Print help, also after a command.

*-V*, *--version*
	Print the version.

## run

*-n*, *-np*, *--ntasks* _count_
	The number of ranks. Default: 1.

*-N*, *--nodes* _count_
	The number of agents to spread them over, on loopback. Default: 1.

*-m*, *--distribution* *block*|*cyclic*
	How to spread them. Default: *block*.

*--muster* _name_=_value_,...
	Settings; see *muster*(7). They override *MUSTER_OPTIONS*.

## get, fetch

*-r*, *--raw*
	Add no newline.

*-t*, *--timeout* _time_
	For *fetch*: give up after this long, such as 30s or 2m.

## bench

*-s*, *--sizes* _size_,...
	The bytes to reduce, such as 8,64K,1MiB. Default: nine sizes from 8 to 64M.

*-a*, *--algorithms* _name_,...
	Any of *auto*, *doubling*, *tree* and *ring*. Default: *auto*.

*-r*, *--repetitions* _count_
	For each row. Default: 101, and 9 from 1 MiB up.

*--json*
	Print JSON in place of a table.

## status

*--json*
	Print one line of JSON.

*-w*, *--watch*
	Repeat until no step is left.

## stacks

*--full*
	Show every frame of every thread.

*--json*
	Print one line of JSON.

## retry

*--max* _count_
	How many more times to run the step at most. Default: 3.

## doctor

*-N*, *--nodes* _count_
	Also run *muster check* through srun, on this many nodes, and in a container
	if pyxis or Apptainer is installed.

*-w*, *--nodelist* _nodes_
	The same, on these nodes.

*-p*, *--partition* _name_
	The partition for that step. Other choices come from srun's own variables,
	such as *SLURM_ACCOUNT*, or from an enclosing *salloc*.

*-t*, *--timeout* _time_
	How long each of its steps may queue and run. Default: 1m.

# EXIT STATUS

0 on success, 1 on failure, and 2 for a usage error. *doctor* exits with 1 if it
finds a problem, and with 0 if it has only warnings.

*run* exits with the highest exit code of its ranks, counting a signal as 128
plus its number; if muster ends the step, as after an abort, it exits with that
code instead. *run* and *exec* exit with 127 if _program_ is not found, and with
126 if it cannot be run. *retry* exits with the code of its last srun.

# EXAMPLES

```
muster doctor --nodes 2
srun --mpi=muster -N4 -n16 muster check
muster retry --max 2 -- srun --mpi=muster -N4 ./program
muster run -n 4 --nodes 2 ./program
muster run -n 2 sh -c 'muster put k$MUSTER_RANK $$; muster fence; muster get k0'
```

# SEE ALSO

*muster*(7), *libmuster*(3), *srun*(1)
