/* The first step of NCCL 2.28's bootstrap, played against the real library's roots with no GPU.
 *
 * Behind an id is a root thread in the process that made it. Each rank checks in with its block's
 * root as ncclCommInitRank() would, and the root tells each what the next rank brought. It then
 * ends, so a stale, damaged or foreign id cannot pass, nor can ranks that have the ids in different
 * orders.
 */
#ifndef MUSTER_TESTS_NCCL_CHECK_IN_H
#define MUSTER_TESTS_NCCL_CHECK_IN_H

#include <arpa/inet.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "require.h"

enum { ID_BYTES = 128, BOOTSTRAP_SOCKET = 1, RING_DATA = 128 };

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

static Id id_at(const void *ids, int index) {
  Id id;
  memcpy(&id, (const char *)ids + ID_BYTES * index, sizeof id);
  return id;
}

static int first_of_block(int block, int ranks, int roots) {
  return block * (ranks / roots) + (block < ranks % roots ? block : ranks % roots);
}

static int dial(Id id) {
  const int root = socket(id.root.any.sa_family, SOCK_STREAM, 0);
  REQUIRE(connect(root, &id.root.any, sizeof id.root) == 0);
  return root;
}

/* On the address by which this host reaches the root. */
static int listen_beside(int root, Endpoint *address) {
  socklen_t size = sizeof *address;
  REQUIRE(getsockname(root, &address->any, &size) == 0);
  address->v4.sin_port = 0;
  const int listener = socket(address->any.sa_family, SOCK_STREAM, 0);
  REQUIRE(bind(listener, &address->any, size) == 0 && listen(listener, 1) == 0);
  REQUIRE(getsockname(listener, &address->any, &size) == 0);
  return listener;
}

static void check_in(int root, Id id, const CheckIn *message) {
  const Preamble preamble = {id.magic, BOOTSTRAP_SOCKET, sizeof *message};
  REQUIRE(write(root, &preamble, sizeof preamble) == sizeof preamble);
  REQUIRE(write(root, message, sizeof *message) == sizeof *message);
  close(root);
}

static void expect_reply(Id id, int listener, const char *ring_data) {
  const int root = accept(listener, NULL, NULL);
  Preamble preamble;
  char told[RING_DATA];
  REQUIRE(recv(root, &preamble, sizeof preamble, MSG_WAITALL) == sizeof preamble);
  REQUIRE(preamble.magic == id.magic && preamble.length == RING_DATA);
  REQUIRE(recv(root, told, sizeof told, MSG_WAITALL) == sizeof told);
  REQUIRE(memcmp(told, ring_data, RING_DATA) == 0);
  close(root);
}

/* Returns once this rank has heard of the next one, which must have given the same `label`. */
static void meet_at_roots(const void *ids, int roots, int rank, int ranks, int label) {
  int block = 0;
  while (first_of_block(block + 1, ranks, roots) <= rank) block++;
  const Id own = id_at(ids, block);
  CheckIn message = {.rank = rank, .ranks = ranks, .root = block, .roots = roots};
  snprintf(message.ring_data, RING_DATA, "%d/%d", label, rank);
  const int root = dial(own);
  const int listener = listen_beside(root, &message.reply_to);
  check_in(root, own, &message);

  /* A block's first rank is also one past the last of the block before. */
  if (roots > 1 && rank == first_of_block(block, ranks, roots)) {
    message.root = (block + roots - 1) % roots;
    message.rank = rank == 0 ? ranks : rank;
    const Id before = id_at(ids, message.root);
    check_in(dial(before), before, &message);
  }

  char next[RING_DATA] = {0};
  snprintf(next, sizeof next, "%d/%d", label, (rank + 1) % ranks);
  expect_reply(own, listener, next);
  close(listener);
}

#endif
