/* NCCL's bootstrap through muster.
 *
 * libmuster does not link libnccl. It uses the one that the program has linked or loaded, else the
 * file that MUSTER_NCCL_LIBRARY names, else libnccl.so.2 from the loader's path.
 */
#ifndef MUSTER_NCCL_H
#define MUSTER_NCCL_H

#include <muster/muster.h>

/* This header also works without NCCL's. */
#if defined __has_include
#if __has_include(<nccl.h>) && __has_include(<cuda_runtime.h>)
#include <nccl.h>
#endif
#endif

#ifndef NCCL_UNIQUE_ID_BYTES
#define NCCL_UNIQUE_ID_BYTES 128
typedef struct {
  char internal[NCCL_UNIQUE_ID_BYTES];
} ncclUniqueId;
typedef struct ncclComm *ncclComm_t;
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Collective. Makes a communicator of the handle's ranks, numbered as they are. The caller frees it
 * with ncclCommDestroy(), before or after the handle.
 *
 * It is on the calling thread's current CUDA device, if the thread has chosen or used one. If not,
 * this picks the task's own GPU and makes it current.
 *
 * All ranks succeed, or all get the first failed rank's error and a null `*comm`. A rank that ends
 * meanwhile is named, as in a fence. If NCCL_COMM_ID is set, rank 0 prints a warning on stderr. */
int muster_nccl_comm_init(muster_t *m, ncclComm_t *comm);

/* As above, with an ncclConfig_t or null. It returns a communicator that is ready, even if
 * `blocking` is 0. Only then can NCCL abort a failed init: otherwise a failure may leave a thread
 * inside NCCL until the process ends. */
int muster_nccl_comm_init_config(muster_t *m, ncclComm_t *comm, const void *config);

/* Collective. The handle's rank 0 makes a new id and every rank gets it; if rank 0 cannot, every
 * rank gets its error. An id serves one communicator, and lives in rank 0's process, which must
 * stay until every rank's ncclCommInitRank() has returned. */
int muster_nccl_unique_id(muster_t *m, ncclUniqueId *id);

#ifdef __cplusplus
}
#endif

#endif
