/* Cases for libpmi.so.0, Slurm's or muster's. library_cases.h says how to run them. */
#include <slurm/pmi.h>

#include "library_cases.h"

static char space[256];
static __thread char key[257], value[LONGEST_VALUE + 1];

static const char *get_from(const char *name, const char *wanted) {
  OK(PMI_KVS_Get(name, wanted, value, sizeof value));
  return value;
}

static const char *get(const char *wanted) { return get_from(space, wanted); }

static void barrier(void) {
  OK(PMI_KVS_Commit(space));
  OK(PMI_Barrier());
}

static void show_keys(const char *label, const char *name) {
  OK(PMI_KVS_Iter_first(name, key, sizeof key, value, sizeof value));
  while (*key) {
    show("%s has %s=%s", label, key, value);
    OK(PMI_KVS_Iter_next(name, key, sizeof key, value, sizeof value));
  }
}

/* ---- What Slurm's library does too. ---- */

static void facts(void) {
  int number, ranks[64];
  show("of %d", size);
  int (*const getters[])(int *) = {PMI_Initialized,
                                   PMI_Get_universe_size,
                                   PMI_Get_id_length_max,
                                   PMI_KVS_Get_name_length_max,
                                   PMI_KVS_Get_key_length_max,
                                   PMI_KVS_Get_value_length_max,
                                   PMI_Get_clique_size};
  for (int i = 0; i < COUNT(getters); i++) {
    OK(getters[i](&number));
    show("getter %d says %d, and %d to a null pointer", i, number, getters[i](NULL));
  }
  OK(PMI_Get_clique_ranks(ranks, number));
  for (int i = 0; i < number; i++) show("clique[%d] is %d", i, ranks[i]);
  SHOW(PMI_Get_clique_ranks(ranks, number - 1));

  SAME(space, text("%s.%s", getenv("SLURM_JOB_ID"), getenv("SLURM_STEP_ID")));
  OK(PMI_Get_id(value, 16));
  SAME(value, space);
  OK(PMI_Get_kvs_domain_id(value, 16));
  SAME(value, space);
}

static void exchange(void) {
  for (int round = 0; round < 3; round++) {
    const char *mine = text("k%d-%d", round, rank);
    OK(PMI_KVS_Put(space, mine, text("a b=c;\n%d", round + rank)));
    SAME(get(mine), text("a b=c;\n%d", round + rank));
    barrier();
    for (int peer = 0; peer < size; peer++) {
      SAME(get(text("k%d-%d", round, peer)), text("a b=c;\n%d", round + peer));
    }
  }
  OK(PMI_KVS_Put(space, text("empty%d", rank), ""));
  barrier();
  show("the empty value is '%s'", get("empty0"));
}

static void iteration(void) {
  show_keys("the fresh space", space);
  OK(PMI_KVS_Put(space, text("a%d", rank), text("%d", rank)));
  OK(PMI_KVS_Put(space, text("b%d", rank), "x y"));
  show_keys("before the barrier it", space);
  barrier();
  show_keys("after the barrier it", space);
}

static void private_spaces(void) {
  char first[256], second[256];
  OK(PMI_KVS_Create(first, sizeof first));
  OK(PMI_KVS_Create(second, sizeof second));
  show("made %s and %s", first + strlen(space), second + strlen(space));
  OK(PMI_KVS_Put(first, "k", "one"));
  OK(PMI_KVS_Put(second, "k", "two"));
  /* Slurm's iteration fails in the Nth space unless that has N keys. */
  for (int i = 0; i < 2; i++) {
    OK(PMI_KVS_Put(first, text("a%d", i), "v"));
    OK(PMI_KVS_Put(second, text("b%d", i), "v"));
  }
  show_keys("first", first);
  show_keys("second", second);
  SHOW(PMI_KVS_Get(space, "k", value, sizeof value));
  SHOW(PMI_KVS_Destroy(first));
  SHOW(PMI_KVS_Get(first, "k", value, sizeof value));
  SHOW(PMI_KVS_Iter_first(first, key, sizeof key, value, sizeof value));
  SAME(get_from(second, "k"), "two");
}

static void duplicates(void) {
  if (rank == 0) {
    OK(PMI_KVS_Put(space, "twice", "first"));
    OK(PMI_KVS_Put(space, "twice", "second"));
    OK(PMI_KVS_Put(space, "later", "first"));
    show("at once: %s", get("twice"));
  }
  barrier();
  show("in one barrier: %s", get("twice"));
  barrier();
  if (rank == size - 1) OK(PMI_KVS_Put(space, "later", "second"));
  barrier();
  show("in two barriers: %s", get("later"));
}

static void rivals(void) {
  OK(PMI_KVS_Put(space, "contested", text("%d", rank)));
  barrier();
  show("sees %s", get("contested"));
}

static void mistakes(void) {
  OK(PMI_KVS_Put(space, "k", "four"));
  SHOW(PMI_KVS_Get(space, "k", value, 4));
  SHOW(PMI_KVS_Get(space, "k", value, 5));
  SHOW(PMI_KVS_Get(space, "absent", value, sizeof value));
  SHOW(PMI_KVS_Get("nowhere", "k", value, sizeof value));
  SHOW(PMI_KVS_Get("", "k", value, sizeof value));
  SHOW(PMI_KVS_Get(NULL, "k", value, sizeof value));
  SHOW(PMI_KVS_Get(space, NULL, value, sizeof value));
  SHOW(PMI_KVS_Get(space, "k", NULL, 5));
  SHOW(PMI_KVS_Put("nowhere", "k", "v"));
  SHOW(PMI_KVS_Put(of_length(257), "k", "v"));
  SHOW(PMI_KVS_Put(space, of_length(257), "v"));
  SHOW(PMI_KVS_Put(space, "long", of_length(LONGEST_VALUE + 1)));
  SHOW(PMI_KVS_Put(space, NULL, "v"));
  SHOW(PMI_KVS_Put(space, "k", NULL));
  SHOW(PMI_KVS_Commit(NULL));
  SHOW(PMI_KVS_Destroy("nowhere"));
  SHOW(PMI_KVS_Create(value, 2));
  SHOW(PMI_KVS_Get_my_name(value, 2));
  SHOW(PMI_KVS_Iter_first("nowhere", key, sizeof key, value, sizeof value));
  SHOW(PMI_KVS_Iter_first(space, NULL, 1, value, sizeof value));
  SHOW(PMI_KVS_Iter_next(space, key, sizeof key, NULL, 1));
  SHOW(PMI_Get_id(value, 15));
  SHOW(PMI_Init(NULL));
  SHOW(PMI_Publish_name(NULL, "port"));
  SHOW(PMI_Lookup_name("absent", value));
  SHOW(PMI_Spawn_multiple(0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL));

  int number;
  OK(PMI_Finalize());
  OK(PMI_Initialized(&number));
  show("initialized is %d", number);
  SHOW(PMI_Get_rank(&number));
  SHOW(PMI_Barrier());
  SHOW(PMI_KVS_Put(space, "k", "v"));
  SHOW(PMI_KVS_Get(space, "k", value, sizeof value));
  OK(PMI_Init(&number));
}

static void show_pairs(PMI_keyval_t *pairs, int count) {
  for (int i = 0; i < count; i++) {
    show("pair %d is %s, %s", i, pairs[i].key ?: "null", pairs[i].val ?: "null");
  }
  OK(PMI_Free_keyvals(pairs, count));
}

static void options(void) {
  char *settings[] = {"PMI_A=1", " PMI_B=x=y", NULL};
  char *words[] = {"program", "-a", "1", "-b", "-c", "2", "stray"};
  PMI_keyval_t *pairs;
  int parsed, count, word_count = COUNT(words);
  OK(PMI_Parse_option(2, settings, &parsed, &pairs, &count));
  show("parsed %d", parsed);
  show_pairs(pairs, count);
  OK(PMI_Parse_option(1, words, &parsed, &pairs, &count));
  CHECK(count == 0 && pairs == NULL);
  SHOW(PMI_Parse_option(2, settings, NULL, &pairs, &count));
  SHOW(PMI_Parse_option(2, settings, &parsed, NULL, &count));
  SHOW(PMI_Parse_option(2, settings, &parsed, &pairs, NULL));

  SHOW(PMI_Args_to_keyval(&word_count, &words, &pairs, &count));
  word_count--;
  OK(PMI_Args_to_keyval(&word_count, &words, &pairs, &count));
  show_pairs(pairs, count);
  SHOW(PMI_Free_keyvals(NULL, 1));

  count = sizeof value;
  SHOW(PMI_Get_options(value, &count));
  count = 2;
  SHOW(PMI_Get_options(value, &count));
}

/* Run as two programs in turn, with a different TURN. */
static void turn(void) {
  OK(PMI_KVS_Put(space, text("k%d", rank), getenv("TURN")));
  barrier();
  SAME(get(text("k%d", (rank + 1) % size)), getenv("TURN"));
  show("turn %s", value);
}

/* ---- What only muster's does. ---- */

static void bounds(void) {
  OK(PMI_KVS_Put(space, text("%0256d", rank), of_length(LONGEST_VALUE)));
  barrier();
  SAME(get(text("%0256d", (rank + 1) % size)), of_length(LONGEST_VALUE));
  strcpy(value, "untouched");
  CHECK(PMI_KVS_Get(space, text("%0256d", 0), value, LONGEST_VALUE) == PMI_ERR_INVALID_LENGTH);
  SAME(value, "untouched");
  CHECK(PMI_KVS_Iter_first(space, key, 256, value, sizeof value) == PMI_ERR_INVALID_KEY_LENGTH);
  CHECK(PMI_KVS_Iter_next(space, key, sizeof key, value, 9) == PMI_ERR_INVALID_VAL_LENGTH);
  int count = 0;
  while (PMI_KVS_Iter_next(space, key, sizeof key, value, sizeof value) == 0 && *key) count++;
  CHECK(count == size);
}

static void shared_spaces(void) {
  char mine[256], theirs[256];
  const int next = (rank + 1) % size;
  OK(PMI_KVS_Create(mine, sizeof mine));
  CHECK(PMI_KVS_Get(mine, "owner", value, sizeof value) == PMI_ERR_INVALID_KEY);
  OK(PMI_KVS_Put(mine, "owner", text("%d", rank)));
  OK(PMI_KVS_Put(space, text("space%d", rank), mine));
  barrier();
  OK(PMI_KVS_Get(space, text("space%d", next), theirs, sizeof theirs));
  SAME(get_from(theirs, "owner"), text("%d", next));
  OK(PMI_KVS_Put(theirs, "guest", text("%d", rank)));
  barrier();
  SAME(get_from(mine, "guest"), text("%d", (rank + size - 1) % size));
  if (rank == 0) OK(PMI_KVS_Destroy(mine));
  barrier();
  CHECK((PMI_KVS_Get(theirs, "owner", value, sizeof value) == 0) == (next != 0));
}

static void names(void) {
  OK(PMI_Publish_name(text("service %d", rank), text("port; %d", rank)));
  CHECK(PMI_Publish_name(text("service %d", rank), "again") == PMI_FAIL);
  barrier();
  OK(PMI_Lookup_name("service 0", value));
  SAME(value, "port; 0");
  barrier();
  OK(PMI_Unpublish_name(text("service %d", rank)));
  barrier();
  CHECK(PMI_Lookup_name("service 0", value) == PMI_FAIL);
}

static void mapping(void) {
  int application;
  OK(PMI_Get_appnum(&application));
  if (rank == 0) show("application %d of %s", application, get("PMI_process_mapping"));
  barrier();
}

static void *thread_work(void *number) {
  for (int i = 0; i < 500; i++) {
    const char *name = text("%d-%ld-%d", rank, (long)number, i);
    OK(PMI_KVS_Put(space, name, name));
    if (number == NULL && i % 50 == 0) barrier();
    SAME(get(name), name);
  }
  return NULL;
}

static void threads(void) {
  in_threads(thread_work);
  barrier();
  for (int i = 0; i < THREADS * 500; i++) {
    const char *name = text("%d-%d-%d", (rank + 1) % size, i % THREADS, i / THREADS);
    SAME(get(name), name);
  }
}

static void quiet_get(void) {
  OK(PMI_KVS_Put(space, text("k%d", rank), "v"));
  barrier();
  forbid_system_calls();
  SAME(get("k0"), "v");
  CHECK(PMI_KVS_Get(space, "absent", value, sizeof value) == PMI_ERR_INVALID_KEY);
  _exit(0);
}

static void relay(void) {
  OK(PMI_KVS_Put(space, text("pmi%d", rank), text("%s libpmi", get("shell"))));
}

static void spawn(void) {
  const char *commands[] = {"true"};
  int one = 1, error;
  CHECK(PMI_Spawn_multiple(1, commands, NULL, &one, NULL, NULL, 0, NULL, &error) == PMI_FAIL);
}

static void abort_step(void) {
  if (rank == size - 1) PMI_Abort(7, "out of luck");
  pause();
}

int main(int argc, char **argv) {
  static const struct test_case cases[] = {
      {"facts", facts},
      {"exchange", exchange},
      {"iteration", iteration},
      {"private_spaces", private_spaces},
      {"duplicates", duplicates},
      {"rivals", rivals},
      {"mistakes", mistakes},
      {"options", options},
      {"turn", turn},
      {"bounds", bounds},
      {"shared_spaces", shared_spaces},
      {"names", names},
      {"mapping", mapping},
      {"threads", threads},
      {"quiet_get", quiet_get},
      {"relay", relay},
      {"spawn", spawn},
      {"abort", abort_step},
  };
  const struct test_case *chosen = choose(argc, argv, "PMI_Init", cases, COUNT(cases));
  int spawned;
  OK(PMI_Init(&spawned));
  CHECK(!spawned);
  OK(PMI_Get_rank(&rank));
  OK(PMI_Get_size(&size));
  OK(PMI_KVS_Get_my_name(space, sizeof space));
  chosen->run();
  OK(PMI_Finalize());
  return 0;
}
