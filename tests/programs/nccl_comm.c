/* Makes a communicator with the stand-in of nccl_stand_in.c, and prints it or the error.
 *
 *   nccl_comm [WORD...]
 *
 *   halves        on the even and on the odd ranks, each numbered backwards
 *   chosen        after choosing the last of four GPUs
 *   non-blocking  with such a configuration
 *   bad-config    with one that is all zeros
 *   fence         and then shows that the handle still works
 */
#include <muster/nccl.h>
#include <string.h>

#include "nccl_stand_in.h"
#include "require.h"

static muster_t *world;
static char **words;

static void fail_step(void) { muster_abort(world, 1, muster_last_error()); }

static int told(const char *word) {
  char **at = words;
  while (*at != NULL && strcmp(*at, word) != 0) at++;
  return *at != NULL;
}

static int init(muster_t *group, ncclComm_t *comm) {
  const StandInConfig config = {told("bad-config") ? 0 : sizeof config, 0};
  if (!told("non-blocking") && !told("bad-config")) return muster_nccl_comm_init(group, comm);
  return muster_nccl_comm_init_config(group, comm, &config);
}

int main(int count, char **arguments) {
  words = arguments + (count > 0);
  REQUIRE(muster_init(&world) == MUSTER_OK);
  const int rank = muster_rank(world);
  muster_t *half = NULL;
  if (told("halves")) REQUIRE(muster_split(world, rank % 2, -rank, &half) == MUSTER_OK);
  const char *context = NULL;
  if (told("chosen")) {
    REQUIRE(cuDevicePrimaryCtxRetain(&context, 3) == 0 && cuCtxSetCurrent(context) == 0);
  }

  ncclComm_t comm = NULL;
  muster_t *group = half == NULL ? world : half;
  const int result = init(group, &comm);
  if (result == MUSTER_OK) {
    REQUIRE(cuCtxGetCurrent(&context) == 0 && context == comm->context);
    REQUIRE(stand_in_size_of(comm) == muster_size(group));
    printf("%d: %s\n", rank, comm->line);
    free(comm);
  } else {
    REQUIRE(comm == NULL);
    printf("error %d: %s\n", result, muster_last_error());
  }
  if (told("fence")) REQUIRE(muster_fence(world) == MUSTER_OK);
  REQUIRE(muster_finalize(half) == MUSTER_OK);
  return muster_finalize(world);
}
