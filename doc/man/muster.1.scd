muster(1)

# NAME

muster - run ranks without Slurm, and share keys between ranks from a shell

# SYNOPSIS

*muster run* [_option_...] _program_ [_argument_...]++
*muster put* _key_ [_value_]++
*muster fence*++
*muster get* [*-r*] _key_++
*muster publish* _key_ [_value_]++
*muster fetch* [*-r*] [*-t* _time_] _key_++
*muster exec* _program_ [_argument_...]++
*muster check*

# COMMANDS

All but *run* work only inside a task of *srun --mpi=muster* or *muster run*.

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
	Run _program_ with a fresh *PMI_FD*, behind a wrapper that has closed it or
	after a program that has shut it down.

*check*
	Print the layout, and try the store, the collectives and PMI. Every task
	must run it; rank 0 reports.

# OPTIONS

*-h*, *--help*
	Print help, also after a command.

*-V*, *--version*
	Print the version.

## run

*-n*, *--ntasks* _count_
	The number of ranks. Default: 1.

*-N*, *--nodes* _count_
	The number of agents to spread them over, on loopback. Default: 1.

*-m*, *--distribution* *block*|*cyclic*
	How to spread them. Default: *block*.

*--muster* _name_=_value_,...
	Settings; see *muster*(7). They win over *MUSTER_OPTIONS*.

## get, fetch

*-r*, *--raw*
	Add no newline.

*-t*, *--timeout* _time_
	For *fetch*: give up after this long, such as 30s or 2m.

# EXIT STATUS

0 on success, 1 on failure, and 2 for a usage error.

*run* exits with the highest exit code of its ranks, counting a signal as 128
plus its number; if muster ends the step, as after an abort, it exits with that
code instead. *run* and *exec* exit with 127 if _program_ is not found, and with
126 if it cannot be run.

# EXAMPLES

```
srun --mpi=muster -N4 -n16 muster check
muster run -n 4 --nodes 2 ./program
muster run -n 2 sh -c 'muster put k$MUSTER_RANK $$; muster fence; muster get k0'
```

# SEE ALSO

*muster*(7), *libmuster*(3), *srun*(1)
