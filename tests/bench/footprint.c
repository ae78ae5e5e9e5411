/* An agent's resident memory when idle, and through fences that overwrite the same keys.
 *
 *   footprint FENCES
 *
 * Rank 0 prints its agent's size at the start, its largest size in the second tenth of the run and
 * in the last tenth, and how often it woke in one idle second.
 */
#include "agent_status.h"

static long switches_of(pid_t pid) {
  return status_of(pid, "voluntary_ctxt_switches:") + status_of(pid, "nonvoluntary_ctxt_switches:");
}

int main(int argc, char **argv) {
  const long fences = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
  require(fences >= 1000, "usage: footprint FENCES (at least 1000); parsing");
  muster_t *world = NULL;
  require(!muster_init(&world) && !muster_fence(world), "init");
  const int reports = muster_rank(world) == 0;
  const pid_t agent = agent_pid();
  require(agent > 0, "finding the agent");
  const long idle = status_of(agent, "VmRSS:");

  long peaks[10] = {0};
  char key[32];
  char value[128] = {0};
  snprintf(key, sizeof key, "key-%d", muster_rank(world));
  for (long fence = 0; fence < fences; fence++) {
    snprintf(value, sizeof value, "%ld", fence);
    require(!muster_put(world, key, value, sizeof value) && !muster_fence(world), "fence");
    require(!muster_get(world, "key-0", value, sizeof value, NULL) && atol(value) == fence, "get");
    if (!reports || fence % 10 != 0) continue;
    const long resident = status_of(agent, "VmRSS:");
    long *peak = &peaks[fence * 10 / fences];
    if (resident > *peak) *peak = resident;
  }

  /* Up to 2 s after its last message, a link checks once that all were delivered. */
  sleep(3);
  const long before = switches_of(agent);
  sleep(1);
  const long wakeups = switches_of(agent) - before;
  if (reports) {
    printf("idle_kb=%ld early_kb=%ld late_kb=%ld wakeups=%ld\n", idle, peaks[1], peaks[9], wakeups);
  }
  sleep(1);
  return muster_finalize(world);
}
