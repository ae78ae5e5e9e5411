/* What the cases of pmix_cases.c share. */
#pragma once

#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pmix_proc_t me;
static unsigned size;
/* Those after the case's name. */
static char **arguments;

#define REQUIRE(holds) require(holds, #holds, __LINE__)
#define EXPECT(wanted, call) expect(wanted, call, #call, __LINE__)
#define OK(call) EXPECT(PMIX_SUCCESS, call)

static inline void require(int holds, const char *what, int line) {
  if (holds) return;
  fprintf(stderr, "rank %u, line %d: %s\n", me.rank, line, what);
  PMIx_Abort(1, what, NULL, 0);
  exit(1);
}

static inline void expect(pmix_status_t wanted, pmix_status_t got, const char *what, int line) {
  if (got != wanted) fprintf(stderr, "%s: ", PMIx_Error_string(got));
  require(got == wanted, what, line);
}

static inline pmix_proc_t proc(pmix_rank_t rank) {
  pmix_proc_t peer = me;
  peer.rank = rank;
  return peer;
}

static inline pmix_info_t info(const char *key, const void *value, pmix_data_type_t type) {
  pmix_info_t made = {0};
  PMIx_Info_load(&made, key, value, type);
  return made;
}

static inline pmix_info_t flag(const char *key) { return info(key, &(bool){true}, PMIX_BOOL); }

static inline pmix_status_t try_get(pmix_rank_t rank, const char *key, pmix_value_t **value) {
  const pmix_proc_t owner = proc(rank);
  return PMIx_Get(&owner, key, NULL, 0, value);
}

static inline pmix_value_t get(pmix_rank_t rank, const char *key) {
  pmix_value_t *value = NULL;
  expect(PMIX_SUCCESS, try_get(rank, key, &value), key, __LINE__);
  return *value;
}

static inline void commit(const char *key, uint32_t number) {
  pmix_value_t value = {.type = PMIX_UINT32, .data.uint32 = number};
  OK(PMIx_Put(PMIX_GLOBAL, key, &value));
  OK(PMIx_Commit());
}

static inline void barrier(void) { OK(PMIx_Fence(NULL, 0, NULL, 0)); }

/* Finds only what a fence has brought to this node. */
static inline uint32_t collected(pmix_rank_t rank, const char *key) {
  const pmix_proc_t owner = proc(rank);
  const pmix_info_t immediate = flag(PMIX_IMMEDIATE);
  pmix_value_t *value = NULL;
  OK(PMIx_Get(&owner, key, &immediate, 1, &value));
  return value->data.uint32;
}

/* The ranks with this one's parity. */
static inline size_t half(pmix_proc_t *members) {
  size_t count = 0;
  for (unsigned rank = me.rank % 2; rank < size; rank += 2) members[count++] = proc(rank);
  return count;
}
