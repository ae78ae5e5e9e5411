libmuster(3)

# NAME

libmuster - find the other ranks of a job, share keys, and move data

# SYNOPSIS

```
#include <muster/muster.h>   /* C */
#include <muster/nccl.h>     /* muster_nccl_*() */
#include <muster/muster.hpp> /* C++20: muster::Group, muster::Error */

cc program.c $(pkg-config --cflags --libs muster)
```

# DESCRIPTION

A handle stands for a set of ranks: the world, or a subgroup. Every rank of a
handle must make its collective calls, in the same order. A handle may be used
from several threads at once. The library never exits or handles a signal, and
prints only the warning about *NCCL_COMM_ID*.

A bad argument to a collective call, other than the handle, leaves no rank
waiting. The other ranks get *MUSTER_ERR_ARGUMENT*, or *MUSTER_ERR_MISMATCH* for
a size or a root that differs from theirs, and the handle stays usable.

Handles and requests do not survive *fork*(2). In the child, every call on one
gives *MUSTER_ERR_ARGUMENT* and does nothing, even one that would free it. The
child may call *muster_init*() for a handle of its own.

## Handles

```
int muster_init(muster_t **m);
int muster_finalize(muster_t *m);
int muster_split(muster_t *m, int color, int key, muster_t **group);
int muster_abort(muster_t *m, int exit_code, const char *message);
int muster_rank(const muster_t *m);
int muster_size(const muster_t *m);
int muster_local_rank(const muster_t *m);
int muster_local_size(const muster_t *m);
int muster_node(const muster_t *m);
int muster_node_count(const muster_t *m);
```

*muster_init*() gives the world, without waiting for other ranks. With no
launcher the world has one rank. *muster_finalize*() frees any handle, and is
not collective.

*muster_split*() is collective. Ranks that pass the same _color_ form a
subgroup, numbered by _key_ and then by rank. A negative _color_ gives null. If
_group_ is null, only the caller gets an error: it joins its subgroup and leaves
it at once.

*muster_abort*() asks for the step to end with _exit_code_, and with _message_
on srun's stderr. It returns, and the caller should then exit.

The other calls return a number, or -1 for a null or inherited handle. The local
ones count the handle's ranks on this node. Nodes are counted across the whole
step.

## Keys

```
int muster_put(muster_t *m, const char *key, const void *value,
               size_t size);
int muster_fence(muster_t *m);
int muster_get(muster_t *m, const char *key, void *value,
               size_t capacity, size_t *size);
int muster_publish(muster_t *m, const char *key, const void *value,
                   size_t size);
int muster_fetch(muster_t *m, const char *key, void *value,
                 size_t capacity, size_t *size);
```

A put becomes visible to every rank of the handle at the next *muster_fence*(),
which is collective. The last write wins; within one fence, the highest rank's.
Each subgroup has its own keys.

*muster_get*() copies from the node's shared memory, and appends no NUL. An
absent key fails at once. _size_ may be null; it gets the value's length even if
_capacity_ is too small.

Published keys are one set for the step, and need no fence. Each is published
once. *muster_fetch*() waits for one.

*muster_put_bytes*(), *muster_get_bytes*(), *muster_publish_bytes*() and
*muster_fetch_bytes*() take a _key_size_ after the key, which may then hold
NULs. The last also takes _timeout_ms_: 0 polls, and *MUSTER_FOREVER* waits
without limit.

A key has at most *MUSTER_MAX_KEY* (4096) bytes, and a value at most
*MUSTER_MAX_VALUE* (16 MiB).

## Collectives

```
int muster_allreduce(muster_t *m, const void *in, void *out,
                     size_t count, muster_type_t type, muster_op_t op);
int muster_reduce(muster_t *m, const void *in, void *out, size_t count,
                  muster_type_t type, muster_op_t op, int root);
int muster_allreduce_with(muster_t *m, const void *in, void *out,
                          size_t count, size_t element_size,
                          muster_combine_t combine, void *context);
int muster_reduce_with(muster_t *m, const void *in, void *out,
                       size_t count, size_t element_size,
                       muster_combine_t combine, void *context,
                       int root);
int muster_allgather(muster_t *m, const void *mine, size_t size,
                     void *all);
int muster_broadcast(muster_t *m, void *buffer, size_t size, int root);
int muster_barrier(muster_t *m);
int muster_set_algorithm(muster_t *m, muster_algorithm_t algorithm);
```

Buffers may have any size and, except in *muster_allgather*(), may be in CUDA
device memory; a call, also on a channel, then first waits for the work queued
on any CUDA stream. If ranks disagree about a call, all get *MUSTER_ERR_MISMATCH*,
and the handle stays usable.

*muster_allreduce*() gives every rank the same bits, and *muster_reduce*() gives
the result to _root_ only. _in_ may equal _out_. The types are *MUSTER_INT8* to
*MUSTER_INT64*, *MUSTER_UINT8* to *MUSTER_UINT64*, *MUSTER_FLOAT16*,
*MUSTER_BFLOAT16*, *MUSTER_FLOAT32* and *MUSTER_FLOAT64*. The operations are
*MUSTER_SUM*, *MUSTER_PRODUCT*, *MUSTER_MIN*, *MUSTER_MAX* and *MUSTER_AVERAGE*.
Sums and products of integers wrap around. An average never overflows, and that
of integers is rounded toward zero. All arithmetic, _combine_ included, runs in
the default floating-point environment, and leaves the caller's as it was.

The two calls that take _combine_ run it as _combine_(_total_, _more_, _count_,
_context_), to fold _count_ elements of _more_ into _total_. It must be
associative and commutative. An element has at most *MUSTER_MAX_ELEMENT* (32768)
bytes.

*muster_allgather*() fills _all_ with each rank's _size_ bytes, in rank order.
*muster_broadcast*() copies _root_'s _buffer_ to every rank's.
*muster_barrier*() returns once every rank has called it.

*muster_set_algorithm*() makes the handle's allreduces use *MUSTER_DOUBLING*,
*MUSTER_TREE* or *MUSTER_RING*, in place of *MUSTER_AUTOMATIC*. All ranks must
choose alike.

## Channels

```
int muster_send(muster_t *m, const void *data, size_t size, int to,
                int tag);
int muster_recv(muster_t *m, void *buffer, size_t capacity, int from,
                int tag, size_t *size);
int muster_isend(muster_t *m, const void *data, size_t size, int to,
                 int tag, muster_request_t **request);
int muster_irecv(muster_t *m, void *buffer, size_t capacity, int from,
                 int tag, muster_request_t **request);
int muster_wait(muster_request_t *request, int timeout_ms, size_t *size);
int muster_request_free(muster_request_t *request);
```

A _tag_ is 0 or more. Messages with the same ranks and tag arrive in the order
sent. Buffers may be in CUDA device memory.

If tasks run several programs one after another, a message goes to the
receiver's instance of the sender's program. If some ranks have run more
programs than others, start the next with a fence.

*muster_send*() returns when _data_ may be changed, which can mean waiting for
the recv. Two ranks may send to each other at once; a longer cycle needs
*muster_isend*().

*muster_recv*() sets _size_, which may be null, to the message's length. If
_capacity_ is too small, the message stays for a later recv.

A request advances whenever a thread waits in the library. *muster_wait*() gives
its outcome, or *MUSTER_ERR_TIMEOUT*: a _timeout_ms_ of 0 polls, and
*MUSTER_FOREVER* waits without limit. *muster_request_free*() frees a request,
and cancels it if it is unfinished. If part of its message was already
transferred, later calls with that rank in that direction fail.

## Interrupts

```
int muster_set_interrupt_check(int (*check)(void *context),
                               void *context);
```

A thread that waits in any call runs _check_ when a signal wakes it, and about
every 100 ms. If that returns nonzero, the call gives *MUSTER_ERR_INTERRUPTED*.
A fetch or a *muster_wait*() may then be repeated, and a send or recv is
cancelled. After a collective, the handle's later collectives fail.

## Wiring up other libraries

```
int muster_peer_addresses(muster_t *m, int *listener,
                          muster_address_t *all);
int muster_nccl_unique_id(muster_t *m, ncclUniqueId *id);
int muster_nccl_comm_init(muster_t *m, ncclComm_t *comm);
int muster_nccl_comm_init_config(muster_t *m, ncclComm_t *comm,
                                 const void *config);
```

These are collective.

*muster_peer_addresses*() binds a TCP listener, and fills _all_ with each rank's
numeric _host_ and _port_, all already listening. The caller closes _listener_.
Anyone on the network can connect to it.

*muster_nccl_unique_id*() gives every rank a new id, for one communicator. The
handle's rank 0 makes it, and must keep running until every rank's
*ncclCommInitRank*() has returned. It uses the NCCL that the program has linked
or loaded, else the file that *MUSTER_NCCL_LIBRARY* names, else libnccl.so.2.

*muster_nccl_comm_init*() makes a communicator of the handle's ranks, on the
thread's current CUDA device or else the task's own GPU. All ranks succeed, or
all fail. It uses one id for every *MUSTER_NCCL_RANKS_PER_ID* ranks (128) where
NCCL can, and rank 0 warns on stderr if *NCCL_COMM_ID* is set. The *\_config*
form takes an *ncclConfig_t*.

# RETURN VALUE

```
const char *muster_strerror(int error);
const char *muster_last_error(void);
const char *muster_version(void);
```

Calls return *MUSTER_OK* (0) or an error number. *muster_strerror*() gives a
fixed text for the number, and *muster_last_error*() the detail of this thread's
latest failed call. *muster_version*() gives the library's version. Do not free
these strings.

# ERRORS

*MUSTER_ERR_ARGUMENT*
	A null pointer, an empty key, a rank out of range, or a handle or request
	inherited through *fork*(2).

*MUSTER_ERR_NOT_FOUND*
	No such key.

*MUSTER_ERR_TOO_SMALL*
	The buffer is too small. Nothing was copied.

*MUSTER_ERR_EXISTS*
	The key is already published, or another world handle of this rank is using
	channels.

*MUSTER_ERR_LIMIT*
	A size or a count is past its limit.

*MUSTER_ERR_TIMEOUT*
	The timeout expired.

*MUSTER_ERR_MISMATCH*
	Ranks disagree about a collective call.

*MUSTER_ERR_LOST*
	A rank, a node or the agent is gone.

*MUSTER_ERR_NO_LAUNCHER*
	This is one task of several, launched without muster.

*MUSTER_ERR_VERSION*
	Two parts of muster share no protocol version.

*MUSTER_ERR_PROTOCOL*
	A message was malformed.

*MUSTER_ERR_SYSTEM*, *MUSTER_ERR_NO_MEMORY*
	A system call or an allocation failed.

*MUSTER_ERR_UNSUPPORTED*
	muster does not serve the request.

*MUSTER_ERR_INTERRUPTED*
	The interrupt check ended a wait.

*MUSTER_ERR_CUDA*
	The CUDA driver reported an error.

*MUSTER_ERR_NCCL*
	libnccl is missing, or reported an error.

# SEE ALSO

*muster*(1), *muster*(7)
