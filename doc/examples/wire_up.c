/* Shares an NCCL id, exchanges addresses, and sums a vector over a tree.
 *
 *   cc wire_up.c -o wire_up $(pkg-config --cflags --libs muster)
 *   srun --mpi=muster -N4 -n8 ./wire_up
 */
#include <inttypes.h>
#include <muster/nccl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void check(int result) {
  if (result == MUSTER_OK) return;
  fprintf(stderr, "wire_up: %s\n", muster_last_error());
  exit(1);
}

static void share_nccl_id(muster_t *world) {
  ncclUniqueId id;
  const int result = muster_nccl_unique_id(world, &id);
  if (result == MUSTER_ERR_NCCL) {
    if (muster_rank(world) == 0) printf("NCCL id: left out: %s\n", muster_last_error());
    return;
  }
  check(result);
  /* With a GPU, ncclCommInitRank(&comm, muster_size(world), id, muster_rank(world)) comes next. */
  if (muster_rank(world) == 0) printf("NCCL id: shared with %d ranks\n", muster_size(world));
}

static void exchange_addresses(muster_t *world) {
  muster_address_t *addresses = calloc((size_t)muster_size(world), sizeof *addresses);
  int listener = -1;
  check(muster_peer_addresses(world, &listener, addresses));
  for (int rank = 0; rank < muster_size(world) && muster_rank(world) == 0; rank++) {
    printf("rank %d listens at %s port %" PRIu16 "\n", rank, addresses[rank].host,
           addresses[rank].port);
  }
  close(listener);
  free(addresses);
}

static void sum_vector(muster_t *world) {
  const float rank = (float)muster_rank(world);
  float vector[] = {1, rank, rank * rank};
  check(muster_allreduce(world, vector, vector, 3, MUSTER_FLOAT32, MUSTER_SUM));
  if (muster_rank(world) == 0) {
    printf("sum of [1, rank, rank^2]: [%g, %g, %g]\n", vector[0], vector[1], vector[2]);
  }
}

int main(void) {
  muster_t *world = NULL;
  check(muster_init(&world));
  share_nccl_id(world);
  exchange_addresses(world);
  sum_vector(world);
  check(muster_finalize(world));
  return 0;
}
