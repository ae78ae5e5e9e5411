/* A raw libpmix client: `pmix_cases CASE`. Each rank prints one line, or fails with the reason. */
#include <pmix.h>
#include <signal.h>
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

static void require(int holds, const char *what, int line) {
  if (holds) return;
  fprintf(stderr, "rank %u, line %d: %s\n", me.rank, line, what);
  PMIx_Abort(1, what, NULL, 0);
  exit(1);
}

static void expect(pmix_status_t wanted, pmix_status_t got, const char *what, int line) {
  if (got != wanted) fprintf(stderr, "%s: ", PMIx_Error_string(got));
  require(got == wanted, what, line);
}

static pmix_proc_t proc(pmix_rank_t rank) {
  pmix_proc_t peer = me;
  peer.rank = rank;
  return peer;
}

static pmix_info_t info(const char *key, const void *value, pmix_data_type_t type) {
  pmix_info_t made = {0};
  PMIx_Info_load(&made, key, value, type);
  return made;
}

static pmix_info_t flag(const char *key) { return info(key, &(bool){true}, PMIX_BOOL); }

static pmix_status_t try_get(pmix_rank_t rank, const char *key, pmix_value_t **value) {
  const pmix_proc_t owner = proc(rank);
  return PMIx_Get(&owner, key, NULL, 0, value);
}

static pmix_value_t get(pmix_rank_t rank, const char *key) {
  pmix_value_t *value = NULL;
  expect(PMIX_SUCCESS, try_get(rank, key, &value), key, __LINE__);
  return *value;
}

static void commit(const char *key, uint32_t number) {
  pmix_value_t value = {.type = PMIX_UINT32, .data.uint32 = number};
  OK(PMIx_Put(PMIX_GLOBAL, key, &value));
  OK(PMIx_Commit());
}

static void barrier(void) { OK(PMIx_Fence(NULL, 0, NULL, 0)); }

/* Finds only what a fence has brought to this node. */
static uint32_t collected(pmix_rank_t rank, const char *key) {
  const pmix_proc_t owner = proc(rank);
  const pmix_info_t immediate = flag(PMIX_IMMEDIATE);
  pmix_value_t *value = NULL;
  OK(PMIx_Get(&owner, key, &immediate, 1, &value));
  return value->data.uint32;
}

/* The ranks with this one's parity. */
static size_t half(pmix_proc_t *members) {
  size_t count = 0;
  for (unsigned rank = me.rank % 2; rank < size; rank += 2) members[count++] = proc(rank);
  return count;
}

static void layout(void) {
  const pmix_rank_t next = (me.rank + 1) % size;
  printf("%u of %u: local %u of %u, peers %s, node %u of %u, app %u; next on %s; %s\n", me.rank,
         size, get(me.rank, PMIX_LOCAL_RANK).data.uint16,
         get(PMIX_RANK_WILDCARD, PMIX_LOCAL_SIZE).data.uint32,
         get(PMIX_RANK_WILDCARD, PMIX_LOCAL_PEERS).data.string,
         get(me.rank, PMIX_NODEID).data.uint32, get(PMIX_RANK_WILDCARD, PMIX_NUM_NODES).data.uint32,
         get(me.rank, PMIX_APPNUM).data.uint32, get(next, PMIX_HOSTNAME).data.string,
         get(PMIX_RANK_WILDCARD, PMIX_ANL_MAP).data.string);
}

static void locality(void) {
  const char *shared = get(me.rank, PMIX_LOCALITY_STRING).data.string;
  REQUIRE(strstr(shared, "HT") != NULL);
  puts(get(me.rank, PMIX_CPUSET).data.string);
}

static void fence(void) {
  const pmix_info_t collect = flag(PMIX_COLLECT_DATA);
  unsigned sum = 0;
  for (unsigned round = 0; round < 3; round++) {
    const char *key = (const char *[]){"a", "b", "c"}[round];
    commit(key, 100 * round + me.rank);
    OK(PMIx_Fence(NULL, 0, &collect, 1));
    for (unsigned rank = 0; rank < size; rank++) sum += collected(rank, key);
  }
  printf("%u\n", sum);
}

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

static void mark_done(pmix_status_t status, void *done) {
  __atomic_store_n((int *)done, status == PMIX_SUCCESS ? 1 : -1, __ATOMIC_RELEASE);
}

/* The world's fence cannot end before both halves' have, and rank 0 is in both at once. */
static void subsets(void) {
  pmix_proc_t members[64];
  const size_t count = half(members);
  const pmix_info_t collect = flag(PMIX_COLLECT_DATA);
  int world_done = 0;
  commit("mine", me.rank);
  if (me.rank == 0) OK(PMIx_Fence_nb(NULL, 0, NULL, 0, mark_done, &world_done));
  OK(PMIx_Fence(members, count, &collect, 1));
  unsigned sum = 0;
  for (size_t i = 0; i < count; i++) sum += collected(members[i].rank, "mine");
  if (me.rank != 0) barrier();
  while (me.rank == 0 && __atomic_load_n(&world_done, __ATOMIC_ACQUIRE) == 0) usleep(1000);
  REQUIRE(world_done >= 0);
  printf("%u: %u\n", me.rank, sum);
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

/* Run by the even ranks only, on every other node. Rank 1 ends without ever speaking PMIx. */
static void silent_nodes(void) {
  pmix_proc_t members[64];
  const size_t count = half(members);
  const pmix_info_t collect = flag(PMIX_COLLECT_DATA);
  commit("mine", me.rank);
  OK(PMIx_Fence(members, count, &collect, 1));
  pmix_value_t *value = NULL;
  EXPECT(PMIX_ERR_NOT_FOUND, try_get(1, "mine", &value));
  printf("%u\n", collected(members[count - 1].rank, "mine"));
}

static pmix_status_t lookup(const char *key, const pmix_info_t *how, size_t count,
                            pmix_pdata_t *found) {
  *found = (pmix_pdata_t){0};
  snprintf(found->key, sizeof found->key, "%s", key);
  return PMIx_Lookup(found, 1, how, count);
}

static void names(void) {
  const pmix_info_t wait[] = {flag(PMIX_WAIT), info(PMIX_TIMEOUT, &(int){1}, PMIX_INT)};
  const pmix_info_t port = info("port", "a;b c", PMIX_STRING);
  const pmix_info_t once[] = {
      info("once", &(uint32_t){9}, PMIX_UINT32),
      info(PMIX_PERSISTENCE, &(pmix_persistence_t){PMIX_PERSIST_FIRST_READ}, PMIX_PERSIST)};
  char *keys[] = {"port", NULL};
  const int publishes = me.rank == size - 1;
  pmix_pdata_t found;
  if (publishes) {
    usleep(200000);
    OK(PMIx_Publish(once, 2));
    OK(PMIx_Publish(&port, 1));
  }
  OK(lookup("port", wait, 1, &found));
  printf("%s from %u\n", found.value.data.string, found.proc.rank);
  if (me.rank == 0) {
    EXPECT(PMIX_ERR_DUPLICATE_KEY, PMIx_Publish(&port, 1));
    EXPECT(PMIX_ERR_NOT_FOUND, PMIx_Unpublish(keys, NULL, 0));
    OK(lookup("once", NULL, 0, &found));
    REQUIRE(found.value.data.uint32 == 9);
    EXPECT(PMIX_ERR_NOT_FOUND, lookup("once", NULL, 0, &found));
    EXPECT(PMIX_ERR_TIMEOUT, lookup("never", wait, 2, &found));
  }
  barrier();
  if (publishes) OK(PMIx_Unpublish(keys, NULL, 0));
  barrier();
  EXPECT(PMIX_ERR_NOT_FOUND, lookup("port", NULL, 0, &found));
}

static void connecting(void) {
  pmix_proc_t members[64];
  const size_t count = half(members);
  OK(PMIx_Connect(members, count, NULL, 0));
  OK(PMIx_Disconnect(members, count, NULL, 0));
  printf("%zu\n", count);
}

/* The same names twice over. Prints the parity, the round and the context id. */
static void groups(void) {
  pmix_proc_t members[64];
  const size_t count = half(members);
  const pmix_info_t assign = flag(PMIX_GROUP_ASSIGN_CONTEXT_ID);
  const char *name = me.rank % 2 ? "odd" : "even";
  for (int round = 0; round < 2; round++) {
    pmix_info_t *results = NULL;
    size_t result_count = 0;
    OK(PMIx_Group_construct(name, members, count, &assign, 1, &results, &result_count));
    for (size_t i = 0; i < result_count; i++) {
      if (!strcmp(results[i].key, PMIX_GROUP_CONTEXT_ID))
        printf("%s-%d %zu\n", name, round, results[i].value.data.size);
    }
    OK(PMIx_Group_destruct(name, NULL, 0));
  }
}

static void unsupported(void) {
  pmix_app_t app = {.cmd = strdup("true"), .maxprocs = 1};
  pmix_nspace_t spawned;
  pmix_info_t *results = NULL;
  size_t count = 0;
  pmix_info_t nodes = info(PMIX_ALLOC_NUM_NODES, &(uint64_t){1}, PMIX_UINT64);
  EXPECT(PMIX_ERR_NOT_SUPPORTED, PMIx_Spawn(NULL, 0, &app, 1, spawned));
  EXPECT(PMIX_ERR_NOT_SUPPORTED,
         PMIx_Allocation_request(PMIX_ALLOC_NEW, &nodes, 1, &results, &count));
  barrier();
  puts("refused");
}

/* Prints each reserved key among the arguments that the job, this rank or the last rank has. */
static void keys(void) {
  const pmix_rank_t ranks[] = {PMIX_RANK_WILDCARD, me.rank, size - 1};
  const pmix_info_t immediate = flag(PMIX_IMMEDIATE);
  for (char **key = arguments; me.rank == 0 && *key != NULL; key++) {
    for (size_t i = 0; i < sizeof ranks / sizeof *ranks; i++) {
      const pmix_proc_t owner = proc(ranks[i]);
      pmix_value_t *value = NULL;
      if (PMIx_Get(&owner, *key, &immediate, 1, &value) == PMIX_SUCCESS && value != NULL) {
        printf("%s of %s\n", *key, (const char *[]){"job", "self", "last"}[i]);
      }
    }
  }
  barrier();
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

static void wait_for_file(const char *name) {
  while (access(name, F_OK) != 0) usleep(10000);
}

static void make_file(const char *name) { fclose(fopen(name, "w")); }

/* The last rank stays out of a fence that times out, and then all use the group again. */
static void timeout(void) {
  const pmix_info_t briefly[] = {flag(PMIX_COLLECT_DATA), info(PMIX_TIMEOUT, &(int){1}, PMIX_INT)};
  char name[32];
  if (me.rank < size - 1) {
    EXPECT(PMIX_ERR_TIMEOUT, PMIx_Fence(NULL, 0, briefly, 2));
    snprintf(name, sizeof name, "timed-out.%u", me.rank);
    make_file(name);
  }
  for (unsigned rank = 0; rank < size - 1; rank++) {
    snprintf(name, sizeof name, "timed-out.%u", rank);
    wait_for_file(name);
  }
  fence();
}

/* Rank 0 exits inside a fence. The others enter it once the file `go` exists. */
static void exit_in_fence(void) {
  int done = 0;
  barrier();
  if (me.rank == 0) {
    OK(PMIx_Fence_nb(NULL, 0, NULL, 0, mark_done, &done));
    /* Requests are served in order, so the fence has begun once this returns. */
    commit("after", 1);
    _exit(3);
  }
  wait_for_file("go");
  puts(PMIx_Fence(NULL, 0, NULL, 0) == PMIX_SUCCESS ? "succeeded" : "failed");
}

static int last_event;
static pmix_rank_t last_affected;

static void on_event(size_t id, pmix_status_t code, const pmix_proc_t *source, pmix_info_t infos[],
                     size_t count, pmix_info_t results[], size_t result_count,
                     pmix_event_notification_cbfunc_fn_t done, void *context) {
  (void)id, (void)results, (void)result_count;
  last_affected = source->rank;
  for (size_t i = 0; i < count; i++) {
    if (!strcmp(infos[i].key, PMIX_EVENT_AFFECTED_PROC))
      last_affected = infos[i].value.data.proc->rank;
  }
  __atomic_store_n(&last_event, code, __ATOMIC_RELEASE);
  done(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, context);
}

static void await_event(pmix_status_t code) {
  REQUIRE(PMIx_Register_event_handler(&code, 1, NULL, 0, on_event, NULL, NULL) >= 0);
  while (__atomic_load_n(&last_event, __ATOMIC_ACQUIRE) != code) usleep(1000);
  printf("event %d of rank %u\n", code, last_affected);
}

/* The last rank raises an event, perhaps before the others have a handler for it. */
static void events(void) {
  enum { CODE = PMIX_EXTERNAL_ERR_BASE - 1 };
  barrier();
  if (me.rank == size - 1) {
    OK(PMIx_Notify_event(CODE, &me, PMIX_RANGE_NAMESPACE, NULL, 0, NULL, NULL));
  } else {
    await_event(CODE);
  }
  barrier();
}

/* The last rank dies. The others hear of it, and then fence among themselves. */
static void lose_rank(void) {
  barrier();
  if (me.rank == size - 1) raise(SIGKILL);
  await_event(PMIX_ERR_PROC_TERM_WO_SYNC);
  barrier();
}

static void resolve(void) {
  char *nodes = NULL;
  pmix_proc_t *peers = NULL;
  size_t count = 0;
  OK(PMIx_Resolve_nodes(me.nspace, &nodes));
  OK(PMIx_Resolve_peers(get(size - 1, PMIX_HOSTNAME).data.string, me.nspace, &peers, &count));
  printf("%s; %zu on the last, from %u\n", nodes, count, peers[0].rank);
}

/* Registers `file` and `tree`, in the directory that the argument names, for removal. */
static void clean_up(void) {
  char file[4096];
  char tree[4096];
  snprintf(file, sizeof file, "%s/file", arguments[0]);
  snprintf(tree, sizeof tree, "%s/tree/", arguments[0]);
  const pmix_info_t paths[] = {info(PMIX_REGISTER_CLEANUP, file, PMIX_STRING),
                               info(PMIX_REGISTER_CLEANUP_DIR, tree, PMIX_STRING),
                               flag(PMIX_CLEANUP_RECURSIVE)};
  pmix_info_t *results = NULL;
  size_t count = 0;
  OK(PMIx_Job_control(NULL, 0, paths, 3, &results, &count));
}

static void aborting(void) {
  if (me.rank == size - 1) PMIx_Abort(42, "on\npurpose", NULL, 0);
  pause();
}

/* Says that it is connected, and stays so until its standard input has a byte or ends. */
static void linger(void) {
  puts("connected");
  fflush(stdout);
  setbuf(stdin, NULL);
  getchar();
  fence();
}

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    void (*run)(void);
  } cases[] = {{"layout", layout},
               {"locality", locality},
               {"fence", fence},
               {"subsets", subsets},
               {"rewrite-shared", rewrite_shared},
               {"rewrite-own", rewrite_own},
               {"overwrite", overwrite},
               {"anyones", anyones},
               {"modex", modex},
               {"silent-nodes", silent_nodes},
               {"names", names},
               {"connect", connecting},
               {"groups", groups},
               {"unsupported", unsupported},
               {"keys", keys},
               {"types", types},
               {"scopes", scopes},
               {"refresh", refresh},
               {"timeout", timeout},
               {"exit-in-fence", exit_in_fence},
               {"events", events},
               {"lose-rank", lose_rank},
               {"resolve", resolve},
               {"clean-up", clean_up},
               {"abort", aborting},
               {"linger", linger}};
  OK(PMIx_Init(&me, NULL, 0));
  size = get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE).data.uint32;
  for (size_t i = 0; argc >= 2 && i < sizeof cases / sizeof *cases; i++) {
    if (strcmp(argv[1], cases[i].name) != 0) continue;
    arguments = argv + 2;
    cases[i].run();
    return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
  }
  return 2;
}
