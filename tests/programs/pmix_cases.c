/* A raw libpmix client: `pmix_cases CASE`. Each rank prints one line, or fails with the reason. */
#include <signal.h>

#include "pmix_client.h"
#include "pmix_value_cases.h"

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

/* Sums what the members have given their group. A read must name the group's context id. */
static void group_info(void) {
  pmix_proc_t members[64];
  const size_t count = half(members);
  pmix_info_t mine = info("number", &(uint32_t){10 + me.rank}, PMIX_UINT32);
  const pmix_info_t how[] = {
      flag(PMIX_GROUP_ASSIGN_CONTEXT_ID),
      info("pmix.grp.info", &(pmix_data_array_t){PMIX_INFO, 1, &mine}, PMIX_DATA_ARRAY)};
  pmix_info_t *results = NULL;
  size_t result_count = 0;
  OK(PMIx_Group_construct(me.rank % 2 ? "odd" : "even", members, count, how, 2, &results,
                          &result_count));
  pmix_info_t *context = &results[result_count - 1];
  REQUIRE(!strcmp(context->key, PMIX_GROUP_CONTEXT_ID));
  PMIX_INFO_SET_QUALIFIER(context);
  unsigned sum = 0;
  for (size_t i = 0; i < count; i++) {
    pmix_value_t *value = NULL;
    OK(PMIx_Get(&members[i], "number", context, 1, &value));
    sum += value->data.uint32;
  }
  printf("%u\n", sum);
}

static void unsupported(void) {
  pmix_info_t *results = NULL;
  size_t count = 0;
  pmix_info_t nodes = info(PMIX_ALLOC_NUM_NODES, &(uint64_t){1}, PMIX_UINT64);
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
               {"reread", reread},
               {"read-while-written", read_while_written},
               {"huge", huge},
               {"optional", optional},
               {"list", list},
               {"anyones", anyones},
               {"modex", modex},
               {"silent-nodes", silent_nodes},
               {"names", names},
               {"connect", connecting},
               {"groups", groups},
               {"group-info", group_info},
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
