/* Shows, without a GPU, that the NCCL ids that muster hands out are live.
 *
 *   nccl_live known       exits with 0 if this NCCL's check-in is the one in nccl_check_in.h
 *   nccl_live world|groups|failure
 */
#include <dlfcn.h>
#include <muster/nccl.h>
#include <string.h>

#include "nccl_check_in.h"

enum { ROUNDS = 3 };

static muster_t *world;

static void fail_step(void) { muster_abort(world, 1, muster_last_error()); }

static int check_in_is_known(void) {
  const char *chosen = getenv("MUSTER_NCCL_LIBRARY");
  void *library = dlopen(chosen == NULL ? "libnccl.so.2" : chosen, RTLD_LAZY);
  int (*get_version)(int *) = NULL;
  if (library != NULL) *(void **)&get_version = dlsym(library, "ncclGetVersion");
  int version = 0;
  return get_version != NULL && get_version(&version) == 0 && version / 100 == 228;
}

/* `label` tells this group and round from every other. */
static void prove_live(muster_t *group, const ncclUniqueId *id, int label) {
  meet_at_roots(id, 1, muster_rank(group), muster_size(group), label);
  /* The root's process must stay until it has answered everyone. */
  REQUIRE(muster_fence(group) == MUSTER_OK);
}

/* Ids used one at a time, and then several held at once and used in the opposite order. */
static void use_ids(muster_t *group, int label) {
  ncclUniqueId ids[ROUNDS];
  for (int round = 0; round < ROUNDS; round++) {
    REQUIRE(muster_nccl_unique_id(group, &ids[0]) == MUSTER_OK);
    prove_live(group, &ids[0], label++);
  }
  for (int round = 0; round < ROUNDS; round++) {
    REQUIRE(muster_nccl_unique_id(group, &ids[round]) == MUSTER_OK);
  }
  for (int round = ROUNDS - 1; round >= 0; round--) prove_live(group, &ids[round], label++);
}

static void use_ids_in_groups(void) {
  const int rank = muster_rank(world);
  const int colors[] = {rank % 2, 2 + muster_node(world)};
  for (size_t at = 0; at < sizeof colors / sizeof *colors; at++) {
    muster_t *group = NULL;
    REQUIRE(muster_split(world, colors[at], -rank, &group) == MUSTER_OK);
    use_ids(group, 100 * colors[at]);
    REQUIRE(muster_finalize(group) == MUSTER_OK);
  }
}

/* Prints the error, and shows that the handle still works. */
static void fail_to_get_id(void) {
  ncclUniqueId id;
  REQUIRE(muster_nccl_unique_id(world, &id) == MUSTER_ERR_NCCL);
  puts(muster_last_error());
  REQUIRE(muster_fence(world) == MUSTER_OK);
}

int main(int count, char **arguments) {
  const char *name = count == 2 ? arguments[1] : "";
  if (strcmp(name, "known") == 0) return !check_in_is_known();
  REQUIRE(muster_init(&world) == MUSTER_OK);
  if (strcmp(name, "world") == 0) {
    use_ids(world, 0);
  } else if (strcmp(name, "groups") == 0) {
    use_ids_in_groups();
  } else {
    REQUIRE(strcmp(name, "failure") == 0);
    fail_to_get_id();
  }
  puts("ok");
  return muster_finalize(world);
}
