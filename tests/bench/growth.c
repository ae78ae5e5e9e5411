/* What a job costs as it grows. Rank 0 prints one figure.
 *
 *   growth tags COUNT           microseconds of CPU for COUNT receives, posted in reverse tag order
 *   growth fetches COUNT        kB that the agent gains over COUNT timed-out fetches of new keys
 *   growth fence MB VALUE_KB    kB that any agent gains at its peak, over a fence of MB in all
 */
#include <time.h>

#include "agent_status.h"

static muster_t *world;
static int rank;

static long receive_in_reverse(int count) {
  muster_request_t **requests = calloc(count, sizeof(muster_request_t *));
  int *received = calloc(count, sizeof *received);
  const clock_t start = clock();
  for (int tag = count - 1; rank == 0 && tag >= 0; tag--)
    require(!muster_irecv(world, &received[tag], sizeof(int), 1, tag, &requests[tag]), "irecv");
  require(!muster_fence(world), "fence");
  for (int tag = 0; tag < count; tag++) {
    if (rank == 1) require(!muster_send(world, &tag, sizeof tag, 0, tag), "send");
    if (rank == 0)
      require(!muster_wait(requests[tag], MUSTER_FOREVER, NULL) && received[tag] == tag, "wait");
  }
  free(requests);
  free(received);
  return clock() - start;
}

static long time_out_fetches(int count) {
  const pid_t agent = agent_pid();
  const long before = status_of(agent, "VmRSS:");
  for (int turn = 0; turn < count; turn++) {
    char key[64];
    const int length = sprintf(key, "never-%d-%d", rank, turn);
    require(muster_fetch_bytes(world, key, length, NULL, 0, NULL, 1) == MUSTER_ERR_TIMEOUT,
            "fetch");
  }
  return status_of(agent, "VmRSS:") - before;
}

static long fence_of(long total, long value_size) {
  const pid_t agent = agent_pid();
  const long before = status_of(agent, "VmHWM:");
  char *value = calloc(1, value_size);
  for (long turn = 0; turn < total / value_size / muster_size(world); turn++) {
    char key[64];
    sprintf(key, "%d-%ld", rank, turn);
    require(!muster_put(world, key, value, value_size), "put");
  }
  require(!muster_fence(world) && !muster_get(world, "0-0", value, value_size, NULL), "fence");
  free(value);
  long gained = status_of(agent, "VmHWM:") - before;
  require(!muster_allreduce(world, &gained, &gained, 1, MUSTER_INT64, MUSTER_MAX), "allreduce");
  return gained;
}

int main(int argc, char **argv) {
  require(argc >= 3 && !muster_init(&world) && !muster_fence(world), "init");
  rank = muster_rank(world);
  const int count = atoi(argv[2]);
  const long figure = argc == 4 ? fence_of(count * 1000000L, atol(argv[3]) * 1000)
                      : strcmp(argv[1], "tags") == 0 ? receive_in_reverse(count)
                                                     : time_out_fetches(count);
  if (rank == 0) printf("figure=%ld\n", figure);
  return muster_finalize(world);
}
