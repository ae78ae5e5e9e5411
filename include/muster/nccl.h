/* NCCL's bootstrap through muster.
 *
 * libmuster does not link libnccl. It uses the one that the program has linked or loaded, else the
 * file that MUSTER_NCCL_LIBRARY names, else libnccl.so.2 from the loader's path.
 */
#ifndef MUSTER_NCCL_H
#define MUSTER_NCCL_H

#include <muster/muster.h>

/* Sharing an id takes no CUDA, so this header works without NCCL's. */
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
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Collective. The handle's rank 0 makes a new id and every rank gets it; if rank 0 cannot, every
 * rank gets its error. An id serves one communicator, and lives in rank 0's process, which must
 * stay until every rank's ncclCommInitRank() has returned. */
int muster_nccl_unique_id(muster_t *m, ncclUniqueId *id);

#ifdef __cplusplus
}
#endif

#endif
