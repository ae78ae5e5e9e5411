/* Shows, without a GPU, that the NCCL ids that muster hands out are live.
 *
 * Behind an id is a root thread in the process that made it. Each rank checks in with that root as
 * ncclCommInitRank() would, and once all have, the root tells each what the next one brought. It
 * then ends, so a stale, damaged or foreign id cannot pass.
 *
 *   nccl_live known       exits with 0 if this NCCL's check-in is the one written here
 *   nccl_live world|groups|failure
 */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <muster/nccl.h>
#include <string.h>
#include <unistd.h>

#include "require.h"

enum { ROUNDS = 3, BOOTSTRAP_SOCKET = 1, RING_DATA = 128 };

/* These layouts are private to NCCL 2.28. */
typedef union {
  struct sockaddr any;
  struct sockaddr_in v4;
  struct sockaddr_in6 v6;
} Endpoint;

typedef struct {
  uint64_t magic;
  Endpoint root;
} Id;

typedef struct {
  uint64_t magic;
  int32_t socket_type;
  int32_t length;
} Preamble;

typedef struct {
  int32_t rank;
  int32_t ranks;
  int32_t root;
  int32_t roots;
  Endpoint reply_to;
  char ring_data[RING_DATA];
} CheckIn;

static muster_t *world;

static void give_up(void) { muster_abort(world, 1, muster_last_error()); }

static int check_in_is_known(void) {
  const char *chosen = getenv("MUSTER_NCCL_LIBRARY");
  void *library = dlopen(chosen == NULL ? "libnccl.so.2" : chosen, RTLD_LAZY);
  int (*get_version)(int *) = NULL;
  if (library != NULL) *(void **)&get_version = dlsym(library, "ncclGetVersion");
  int version = 0;
  return get_version != NULL && get_version(&version) == 0 && version / 100 == 228;
}

static void check_in(muster_t *group, const Id *id, int listener, const char *ring_data) {
  CheckIn message = {.rank = muster_rank(group), .ranks = muster_size(group), .roots = 1};
  socklen_t size = sizeof message.reply_to;
  REQUIRE(getsockname(listener, &message.reply_to.any, &size) == 0);
  memcpy(message.ring_data, ring_data, RING_DATA);
  const Preamble preamble = {id->magic, BOOTSTRAP_SOCKET, sizeof message};

  const int root = socket(id->root.any.sa_family, SOCK_STREAM, 0);
  REQUIRE(connect(root, &id->root.any, sizeof id->root) == 0);
  REQUIRE(write(root, &preamble, sizeof preamble) == sizeof preamble);
  REQUIRE(write(root, &message, sizeof message) == sizeof message);
  close(root);
}

static void expect_reply(const Id *id, int listener, const char *ring_data) {
  const int root = accept(listener, NULL, NULL);
  Preamble preamble;
  char told[RING_DATA];
  REQUIRE(recv(root, &preamble, sizeof preamble, MSG_WAITALL) == sizeof preamble);
  REQUIRE(preamble.magic == id->magic && preamble.length == RING_DATA);
  REQUIRE(recv(root, told, sizeof told, MSG_WAITALL) == sizeof told);
  REQUIRE(memcmp(told, ring_data, RING_DATA) == 0);
  close(root);
}

/* `label` tells this group and round from every other. */
static void prove_live(muster_t *group, const ncclUniqueId *given, int label) {
  Id id;
  memcpy(&id, given, sizeof id);
  muster_address_t *addresses = calloc((size_t)muster_size(group), sizeof *addresses);
  int listener = -1;
  REQUIRE(muster_peer_addresses(group, &listener, addresses) == MUSTER_OK);
  free(addresses);

  char mine[RING_DATA] = {0};
  char next[RING_DATA] = {0};
  snprintf(mine, sizeof mine, "%d/%d", label, muster_rank(group));
  snprintf(next, sizeof next, "%d/%d", label, (muster_rank(group) + 1) % muster_size(group));
  check_in(group, &id, listener, mine);
  expect_reply(&id, listener, next);
  close(listener);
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
