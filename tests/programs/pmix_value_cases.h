/* The cases of pmix_cases.c that store and read values. */
#pragma once

#include "pmix_client.h"

/* For 4 nodes of 4 ranks. A key changes, and changes back, between fences of two groups. A client
 * keeps what it has read, so each round reads another peer. */
static void rewrite(bool shared) {
  pmix_proc_t members[64];
  const size_t count = half(members);
  const pmix_info_t collect = flag(PMIX_COLLECT_DATA);
  const uint32_t values[] = {1, 2, 1, 1, 3};
  for (unsigned round = 0; round < 5; round++) {
    const pmix_rank_t peer = (me.rank + 4 + 2 * round) % size;
    char key[32];
    snprintf(key, sizeof key, "a-rather-long-key-%u", shared ? 0 : me.rank);
    commit(key, values[round]);
    OK(round == 1 ? PMIx_Fence(members, count, &collect, 1) : PMIx_Fence(NULL, 0, &collect, 1));
    snprintf(key, sizeof key, "a-rather-long-key-%u", shared ? 0 : peer);
    printf("%u", collected(peer, key));
    barrier();
  }
  puts("");
}

static void rewrite_shared(void) { rewrite(true); }
static void rewrite_own(void) { rewrite(false); }

/* Large values are overwritten many times before anyone reads. */
static void overwrite(void) {
  enum { ROUNDS = 40, BYTES = 100000 };
  static char bytes[BYTES];
  const pmix_info_t collect = flag(PMIX_COLLECT_DATA);
  pmix_value_t ballast = {.type = PMIX_BYTE_OBJECT, .data.bo = {bytes, BYTES}};
  commit("once", me.rank);
  for (unsigned round = 1; round <= ROUNDS; round++) {
    bytes[0] = (char)round;
    OK(PMIx_Put(PMIX_GLOBAL, "ballast", &ballast));
    commit("early", round < 5 ? round : 5);
    OK(PMIx_Fence(NULL, 0, &collect, 1));
  }
  const pmix_rank_t next = (me.rank + 1) % size;
  REQUIRE(collected(next, "once") == next);
  printf("%u %d\n", collected(next, "early"), get(next, "ballast").data.bo.bytes[0]);
  barrier();
}

/* As the PMI libraries built on PMIx do, it asks for a key without saying whose. */
static void anyones(void) {
  const pmix_info_t collect = flag(PMIX_COLLECT_DATA);
  if (me.rank == size - 1) commit("the-last-ranks", 77);
  OK(PMIx_Fence(NULL, 0, &collect, 1));
  printf("%u\n", collected(PMIX_RANK_UNDEF, "the-last-ranks"));
}

/* No fence brings the data, and the last rank commits late. */
static void modex(void) {
  if (me.rank == size - 1) usleep(300000);
  commit("mine", 7 * me.rank);
  unsigned sum = 0;
  for (unsigned rank = 0; rank < size; rank++) sum += get(rank, "mine").data.uint32;
  barrier();
  printf("%u\n", sum);
}

/* Each rank reads the next one's values, which may have come from a client of another encoding. */
static void types(void) {
  int numbers[] = {-1, 300, -70000};
  pmix_data_array_t inner = {PMIX_INT, 3, numbers};
  pmix_info_t fields[] = {info("size", &(size_t){SIZE_MAX - 1}, PMIX_SIZE),
                          info("pid", &(pid_t){4242}, PMIX_PID),
                          info("real", &(double){2.5}, PMIX_DOUBLE),
                          info("who", &me, PMIX_PROC),
                          info("numbers", &inner, PMIX_DATA_ARRAY),
                          info("low", &(int64_t){INT64_MIN}, PMIX_INT64)};
  pmix_data_array_t outer = {PMIX_INFO, sizeof fields / sizeof *fields, fields};
  pmix_value_t value = {.type = PMIX_DATA_ARRAY, .data.darray = &outer};
  const pmix_info_t collect = flag(PMIX_COLLECT_DATA);
  OK(PMIx_Put(PMIX_GLOBAL, "nested", &value));
  OK(PMIx_Commit());
  OK(PMIx_Fence(NULL, 0, &collect, 1));
  const pmix_rank_t next = (me.rank + 1) % size;
  const pmix_info_t *got = get(next, "nested").data.darray->array;
  REQUIRE(got[0].value.data.size == SIZE_MAX - 1 && got[1].value.data.pid == 4242);
  REQUIRE(got[2].value.data.dval == 2.5 && got[3].value.data.proc->rank == next);
  REQUIRE(memcmp(got[4].value.data.darray->array, numbers, sizeof numbers) == 0);
  REQUIRE(got[5].value.data.int64 == INT64_MIN);
  barrier();
  puts("ok");
}

/* For 2 nodes of 2 ranks. One key has a value for the node and another for the other nodes. */
static void scopes(void) {
  const pmix_info_t collect = flag(PMIX_COLLECT_DATA);
  pmix_value_t value = {.type = PMIX_UINT32, .data.uint32 = 1};
  OK(PMIx_Put(PMIX_LOCAL, "address", &value));
  OK(PMIx_Put(PMIX_LOCAL, "private", &value));
  value.data.uint32 = 2;
  OK(PMIx_Put(PMIX_REMOTE, "address", &value));
  OK(PMIx_Commit());
  OK(PMIx_Fence(NULL, 0, &collect, 1));
  pmix_value_t *absent = NULL;
  REQUIRE(get(me.rank ^ 1, "address").data.uint32 == 1);
  REQUIRE(get(me.rank ^ 2, "address").data.uint32 == 2);
  EXPECT(PMIX_ERR_NOT_FOUND, try_get(me.rank ^ 2, "private", &absent));
  barrier();
  puts("ok");
}

/* A client keeps the values that it has read, until it asks for them anew. */
static void refresh(void) {
  const pmix_proc_t next = proc((me.rank + 1) % size);
  const pmix_info_t anew = flag(PMIX_GET_REFRESH_CACHE);
  for (uint32_t round = 0; round < 2; round++) {
    commit("changing", round);
    barrier();
    pmix_value_t *value = NULL;
    OK(PMIx_Get(&next, "changing", &anew, round, &value));
    REQUIRE(value->data.uint32 == round);
    barrier();
  }
  puts("ok");
}

/* Every byte of the value is `fill`. */
static void commit_bytes(const char *key, size_t count, int fill) {
  pmix_value_t value = {.type = PMIX_BYTE_OBJECT,
                        .data.bo = {memset(malloc(count), fill, count), count}};
  OK(PMIx_Put(PMIX_GLOBAL, key, &value));
  OK(PMIx_Commit());
  free(value.data.bo.bytes);
}

/* Returns that byte. */
static int read_bytes(pmix_rank_t rank, const char *key, size_t count) {
  const pmix_byte_object_t got = get(rank, key).data.bo;
  REQUIRE(got.size == count && memcmp(got.bytes, got.bytes + 1, count - 1) == 0);
  const int fill = (unsigned char)got.bytes[0];
  free(got.bytes);
  return fill;
}

/* In each of many rounds, all ranks change a value and read every rank's. */
static void reread(void) {
  enum { ROUNDS = 200, BYTES = 50000 };
  const pmix_info_t collect = flag(PMIX_COLLECT_DATA);
  commit("once", me.rank);
  for (int round = 0; round < ROUNDS; round++) {
    commit_bytes("changing", BYTES + round, round);
    OK(PMIx_Fence(NULL, 0, &collect, round % 3 == 0));
    for (unsigned rank = 0; rank < size; rank++) {
      REQUIRE(read_bytes(rank, "changing", BYTES + round) == round);
      REQUIRE(get(rank, "once").data.uint32 == rank);
    }
    barrier();
  }
  puts("ok");
}

/* For one node. The other ranks read rank 0's value while it changes, with no fence between. */
static void read_while_written(void) {
  enum { LAST = 255, BYTES = 100000 };
  commit_bytes("changing", BYTES, 0);
  barrier();
  for (int seen = 0; seen < LAST;) {
    if (me.rank == 0) commit_bytes("changing", BYTES, seen + 1);
    const int now = read_bytes(0, "changing", BYTES);
    REQUIRE(now >= seen && get(0, PMIX_LOCAL_RANK).data.uint16 == 0);
    seen = now;
  }
  barrier();
  puts("ok");
}

/* A small value is replaced by one that no file of the shared store can hold. */
static void huge(void) {
  const size_t sizes[] = {3000000, 8, 5000000};
  const pmix_info_t collect = flag(PMIX_COLLECT_DATA);
  for (int round = 0; round < 3; round++) {
    commit_bytes("growing", sizes[round], round);
    OK(PMIx_Fence(NULL, 0, &collect, 1));
    REQUIRE(read_bytes((me.rank + 1) % size, "growing", sizes[round]) == round);
    barrier();
  }
  puts("ok");
}

/* Prints whether a collected value can be read without asking the server. */
static void optional(void) {
  const pmix_proc_t next = proc((me.rank + 1) % size);
  const pmix_info_t flags[] = {flag(PMIX_COLLECT_DATA), flag(PMIX_OPTIONAL)};
  pmix_value_t *value = NULL;
  commit("mine", me.rank);
  OK(PMIx_Fence(NULL, 0, &flags[0], 1));
  const bool is_found = PMIx_Get(&next, "mine", &flags[1], 1, &value) == PMIX_SUCCESS;
  REQUIRE(collected(next.rank, "mine") == next.rank);
  barrier();
  puts(is_found ? "shared" : "requested");
}

/* A get without a key lists a changed key once, with its latest value. */
static void list(void) {
  const pmix_info_t collect = flag(PMIX_COLLECT_DATA);
  for (uint32_t round = 1; round <= 3; round++) {
    commit("changing", round);
    OK(PMIx_Fence(NULL, 0, &collect, 1));
  }
  const pmix_data_array_t *all = get((me.rank + 1) % size, NULL).data.darray;
  for (size_t i = 0; i < all->size; i++) {
    const pmix_info_t *entry = (const pmix_info_t *)all->array + i;
    if (strncmp(entry->key, "pmix.", 5) != 0)
      printf("%s=%u\n", entry->key, entry->value.data.uint32);
  }
}
