/* libmuster: find the other ranks of a job, share keys with them, and move data between them.
 *
 * Calls return MUSTER_OK or an error number; muster_last_error() then has the detail.
 * Every handle may be used from several threads at once. A call marked "collective" must be made
 * by every rank of the handle, in the same order. The library never exits or takes a signal, and
 * prints only where this says so.
 *
 * A bad argument to a collective call, other than the handle, leaves no rank waiting. The other
 * ranks get MUSTER_ERR_ARGUMENT, or MUSTER_ERR_MISMATCH if it is a size or a root that differs from
 * theirs, and the handle stays usable. For the one exception, see muster_split().
 *
 * Handles and requests do not survive fork(). In the child, every call on one gives
 * MUSTER_ERR_ARGUMENT and does nothing, even one that would free it. The child may call
 * muster_init() for a handle of its own.
 */
#ifndef MUSTER_MUSTER_H
#define MUSTER_MUSTER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors. The numbers never change. ---- */

enum {
  MUSTER_OK = 0,
  MUSTER_ERR_ARGUMENT = 1,     /* a null pointer, an empty key, a rank out of range */
  MUSTER_ERR_NOT_FOUND = 2,    /* no such key */
  MUSTER_ERR_TOO_SMALL = 3,    /* the buffer is too small; *size says what is needed */
  MUSTER_ERR_EXISTS = 4,       /* the key is already published */
  MUSTER_ERR_LIMIT = 5,        /* past one of the documented limits */
  MUSTER_ERR_TIMEOUT = 6,      /* the caller's time ran out */
  MUSTER_ERR_MISMATCH = 7,     /* ranks disagree about a collective call */
  MUSTER_ERR_LOST = 8,         /* a rank, a node or the agent is gone */
  MUSTER_ERR_NO_LAUNCHER = 9,  /* one task of several, but not launched with muster */
  MUSTER_ERR_VERSION = 10,     /* two parts of muster have incompatible versions */
  MUSTER_ERR_PROTOCOL = 11,    /* a malformed message */
  MUSTER_ERR_SYSTEM = 12,      /* a system call failed */
  MUSTER_ERR_NO_MEMORY = 13,   /* an allocation failed */
  MUSTER_ERR_UNSUPPORTED = 14, /* a valid request that muster does not serve */
  MUSTER_ERR_NCCL = 15,        /* libnccl is missing or reported an error */
  MUSTER_ERR_INTERRUPTED = 16, /* the interrupt check asked for a wait to end */
  MUSTER_ERR_CUDA = 17         /* the CUDA driver reported an error */
};

/* A short fixed text for an error number. Never null; do not free it. */
const char *muster_strerror(int error);

/* The detail of this thread's latest failed call, valid until its next one. Do not free it. */
const char *muster_last_error(void);

/* The library's version, such as "0.2.0". */
const char *muster_version(void);

/* ---- Interrupting a wait ---- */

/* A thread that waits in any call runs `check` when a signal wakes it, and about every
 * 100 ms. If that returns nonzero, the call gives MUSTER_ERR_INTERRUPTED. There is one check for
 * the process; null removes it. It must not use a handle or request that its thread is waiting on.
 *
 * After an interrupted
 *   fetch or muster_wait(), nothing has changed, and the call may be repeated;
 *   send or recv, the state is as after muster_request_free();
 *   collective, the handle's later collectives give MUSTER_ERR_LOST on this rank, and may do so
 *   on other ranks. The handle's other calls still work. */
int muster_set_interrupt_check(int (*check)(void *context), void *context);

/* ---- Handles ---- */

typedef struct muster_handle muster_t;

/* Gives a handle for all ranks of the step (the world), without waiting for any of them.
 * With no launcher the world has one rank. Free the handle with muster_finalize(). */
int muster_init(muster_t **m);

/* Frees a handle, whatever it returns. Not collective; null is ignored. No other call on this
 * handle may be in progress. A subgroup's handle may outlive the one it was split from. */
int muster_finalize(muster_t *m);

/* Asks for the whole step to end with `exit_code`, and `message` (may be null) on srun's stderr.
 * Returns once the request is on its way; the caller should then exit. */
int muster_abort(muster_t *m, int exit_code, const char *message);

/* This rank's number among the handle's ranks, and how many there are. -1 for a handle that is
 * null or inherited through fork(). */
int muster_rank(const muster_t *m);
int muster_size(const muster_t *m);

/* The rank and the size, counting only the handle's ranks on this node. */
int muster_local_rank(const muster_t *m);
int muster_local_size(const muster_t *m);

/* This node's number in the step, and the step's node count, for any handle. */
int muster_node(const muster_t *m);
int muster_node_count(const muster_t *m);

/* Collective. Ranks that pass the same `color` get a handle for a subgroup, numbered by `key` and
 * then by rank. A negative `color` gives null. Free the new handle with muster_finalize().
 * If `group` is null, only this rank gets an error: it joins its subgroup and leaves it at once. */
int muster_split(muster_t *m, int color, int key, muster_t **group);

/* ---- The store. The world has one set of keys, and each subgroup has its own. ---- */

#define MUSTER_MAX_KEY 4096u
#define MUSTER_MAX_VALUE 16777216u

/* Copies a value, which becomes visible to every rank (this one too) at the next fence.
 * The last write wins; within one fence, the highest rank's. */
int muster_put(muster_t *m, const char *key, const void *value, size_t size);

/* Collective. Returns when every put made before it, by any rank, is visible. */
int muster_fence(muster_t *m);

/* Copies a value out of the node's shared memory, without a system call. An absent key fails at
 * once. `*size` (if `size` is not null) gets the value's length, also with MUSTER_ERR_TOO_SMALL,
 * when nothing is copied: pass a capacity of 0 to learn it. No NUL is appended. */
int muster_get(muster_t *m, const char *key, void *value, size_t capacity, size_t *size);

/* ---- Published keys: one set for the step, apart from the store, and with no fence. ---- */

/* A key is published once, and stays until the step ends. */
int muster_publish(muster_t *m, const char *key, const void *value, size_t size);

/* Waits until the key is published, then copies as muster_get() does. */
int muster_fetch(muster_t *m, const char *key, void *value, size_t capacity, size_t *size);

/* ---- The same four calls for keys of any bytes, NULs included. ---- */

#define MUSTER_FOREVER (-1)

int muster_put_bytes(muster_t *m, const void *key, size_t key_size, const void *value, size_t size);
int muster_get_bytes(muster_t *m, const void *key, size_t key_size, void *value, size_t capacity,
                     size_t *size);
int muster_publish_bytes(muster_t *m, const void *key, size_t key_size, const void *value,
                         size_t size);
/* Gives MUSTER_ERR_TIMEOUT if the key is still unpublished after `timeout_ms`: 0 only polls, and
 * MUSTER_FOREVER waits. */
int muster_fetch_bytes(muster_t *m, const void *key, size_t key_size, void *value, size_t capacity,
                       size_t *size, int timeout_ms);

/* ---- Collectives on buffers of any size ----
 *
 * Data goes rank to rank: through shared memory within a node, and over TCP between nodes. If ranks
 * disagree about a call, all get MUSTER_ERR_MISMATCH, their outputs are undefined, and the handle
 * stays usable. Buffers may be in CUDA device memory, except in muster_allgather(). A call first
 * waits for the work queued on any stream, and is done with its buffers when it returns. */

typedef enum muster_type {
  MUSTER_INT8 = 0,
  MUSTER_UINT8 = 1,
  MUSTER_INT16 = 2,
  MUSTER_UINT16 = 3,
  MUSTER_INT32 = 4,
  MUSTER_UINT32 = 5,
  MUSTER_INT64 = 6,
  MUSTER_UINT64 = 7,
  MUSTER_FLOAT32 = 8,
  MUSTER_FLOAT64 = 9,
  MUSTER_FLOAT16 = 10,               /* IEEE 754 binary16 */
  MUSTER_BFLOAT16 = 11,              /* the upper half of a float32 */
  MUSTER_TYPE_FORCE_INT = 0x7fffffff /* not a type: keeps room for more */
} muster_type_t;

/* Sums and products of integers wrap around. Floats round to nearest even at each step, and a NaN
 * propagates, whatever the caller's floating-point environment. An average never overflows. */
typedef enum muster_op {
  MUSTER_SUM = 0,
  MUSTER_PRODUCT = 1,
  MUSTER_MIN = 2,
  MUSTER_MAX = 3,
  MUSTER_AVERAGE = 4,              /* the sum over muster_size(); integers round toward zero */
  MUSTER_OP_FORCE_INT = 0x7fffffff /* not an operation: keeps room for more */
} muster_op_t;

/* Collective. `out` gets the element-wise reduction of all ranks' `in`. The bits are the same on
 * every rank, and in every run with the same layout. `in` may equal `out`, but not overlap it. */
int muster_allreduce(muster_t *m, const void *in, void *out, size_t count, muster_type_t type,
                     muster_op_t op);

/* Collective. As muster_allreduce(), but only `root` gets the result. Other ranks' `out` is
 * ignored. */
int muster_reduce(muster_t *m, const void *in, void *out, size_t count, muster_type_t type,
                  muster_op_t op, int root);

/* An operation of the caller's: total[i] = total[i] op more[i], for `count` elements in host
 * memory. It must be associative and commutative, and must not use the handle. It runs in the
 * default floating-point environment. */
typedef void (*muster_combine_t)(void *total, const void *more, size_t count, void *context);

#define MUSTER_MAX_ELEMENT 32768u

/* Collective. Allreduce and reduce by `combine`, for elements of `element_size` bytes. */
int muster_allreduce_with(muster_t *m, const void *in, void *out, size_t count, size_t element_size,
                          muster_combine_t combine, void *context);
int muster_reduce_with(muster_t *m, const void *in, void *out, size_t count, size_t element_size,
                       muster_combine_t combine, void *context, int root);

/* Collective. `all` gets muster_size() * `size` bytes, in rank order. `mine` may lie within it. */
int muster_allgather(muster_t *m, const void *mine, size_t size, void *all);

/* Collective. Every rank's `buffer` gets the `size` bytes that `root` has in its own. */
int muster_broadcast(muster_t *m, void *buffer, size_t size, int root);

/* Collective. Returns once every rank has called it. It does not make puts visible. */
int muster_barrier(muster_t *m);

typedef enum muster_algorithm {
  MUSTER_AUTOMATIC = 0,                   /* by size and layout */
  MUSTER_DOUBLING = 1,                    /* recursive doubling: the fewest steps */
  MUSTER_TREE = 2,                        /* a pipelined binary tree */
  MUSTER_RING = 3,                        /* nested rings: the fewest bytes */
  MUSTER_ALGORITHM_FORCE_INT = 0x7fffffff /* not an algorithm: keeps room for more */
} muster_algorithm_t;

/* Chooses how this handle's later allreduces run. All its ranks must choose the same. */
int muster_set_algorithm(muster_t *m, muster_algorithm_t algorithm);

/* ---- Channels: messages of any size from one rank of a handle to another, or to itself ----
 *
 * A tag is any number from 0 up. Messages with the same ranks and tag arrive in the order sent.
 * With a buffer in CUDA device memory, any call first waits for the work queued on any stream.
 * A rank may use channels on one world handle at a time. Where tasks run programs in turn, a
 * message goes to the sender's own program on the other rank. If some ranks have run more programs
 * than others, start the next with a fence. */

/* Returns when `data` may be changed, which can mean waiting for the recv. Two ranks may send to
 * each other at once, but a longer cycle of sends needs muster_isend(). */
int muster_send(muster_t *m, const void *data, size_t size, int to, int tag);

/* Waits for the next message from `from` with `tag`. `*size` (if `size` is not null) gets its
 * length, also with MUSTER_ERR_TOO_SMALL, when the message stays for a later recv. */
int muster_recv(muster_t *m, void *buffer, size_t capacity, int from, int tag, size_t *size);

typedef struct muster_request muster_request_t;

/* Non-blocking send and recv. Requests advance whenever a thread waits in this library. Leave
 * the buffer alone until muster_wait() gives an outcome or the request is freed. */
int muster_isend(muster_t *m, const void *data, size_t size, int to, int tag,
                 muster_request_t **request);
int muster_irecv(muster_t *m, void *buffer, size_t capacity, int from, int tag,
                 muster_request_t **request);

/* Gives the request's outcome and `*size` as the blocking call would, as often as it is asked, or
 * MUSTER_ERR_TIMEOUT if there is none after `timeout_ms`: 0 only polls, and MUSTER_FOREVER waits.
 */
int muster_wait(muster_request_t *request, int timeout_ms, size_t *size);

/* Frees a request, even after its handle; null is ignored. An unfinished one is withdrawn. If part
 * of its message has already moved, later calls with that rank in that direction fail. */
int muster_request_free(muster_request_t *request);

/* ---- For a program that makes its own connections ---- */

typedef struct muster_address {
  char host[62]; /* a numeric IPv4 or IPv6 address, NUL-terminated */
  uint16_t port; /* in host byte order */
} muster_address_t;

/* Collective. Binds a TCP listener and fills `all` with the muster_size() ranks' addresses in rank
 * order, each already listening. The caller owns `*listener` (blocking, close-on-exec) and closes
 * it. Anyone on the network can connect to it: muster does not authenticate connections. */
int muster_peer_addresses(muster_t *m, int *listener, muster_address_t *all);

#ifdef __cplusplus
}
#endif

#endif
