/* What one muster_get() of a 128-byte value costs, over 1,024 keys.
 *
 * The gets run under seccomp's strict mode, in which any system call but read, write and exit kills
 * the thread. So a result also proves that they made none.
 */
#include <linux/seccomp.h>
#include <muster/muster.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { KEYS = 1024, VALUE = 128, PASSES = 2000 };
static char keys[KEYS][16];

static void require(int ok, const char *what) {
  if (ok) return;
  fprintf(stderr, "get_cost: %s failed %s\n", what, muster_last_error());
  exit(1);
}

static int get_all(muster_t *world) {
  char value[VALUE];
  size_t size = 0;
  for (int pass = 0; pass < PASSES; pass++) {
    for (int k = 0; k < KEYS; k++) {
      if (muster_get(world, keys[k], value, sizeof value, &size) || value[VALUE - 1] != (char)k)
        return 1;
    }
  }
  return 0;
}

static int got_all;

/* It ends with a bare exit, since a return would make other system calls. */
static void *get_strictly(void *world) {
  got_all = !prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) && !get_all(world);
  syscall(SYS_exit, 0);
  return NULL;
}

int main(void) {
  muster_t *world = NULL;
  require(!muster_init(&world), "init");
  for (int k = 0; k < KEYS; k++) {
    char value[VALUE];
    memset(value, k, sizeof value);
    snprintf(keys[k], sizeof keys[k], "key-%d", k);
    require(!muster_put(world, keys[k], value, sizeof value), "put");
  }
  require(!muster_fence(world), "fence");

  /* Strict mode forbids reading the clock too, so this thread times another. */
  struct timespec began;
  struct timespec ended;
  clock_gettime(CLOCK_MONOTONIC, &began);
  pthread_t getter;
  require(
      !pthread_create(&getter, NULL, get_strictly, world) && !pthread_join(getter, NULL) && got_all,
      "getting without system calls");
  clock_gettime(CLOCK_MONOTONIC, &ended);

  const double ns =
      (double)(ended.tv_sec - began.tv_sec) * 1e9 + (double)(ended.tv_nsec - began.tv_nsec);
  printf("get_ns=%.1f\n", ns / KEYS / PASSES);
  return muster_finalize(world);
}
