/* Cases for libpmi2.so.0, Slurm's or muster's. library_cases.h says how to run them. */
#include <slurm/pmi2.h>

#include "library_cases.h"

static int application;
static __thread char value[LONGEST_VALUE + 1];
static __thread int length, found;

static const char *get(const char *key) {
  OK(PMI2_KVS_Get(NULL, PMI2_ID_NULL, key, value, sizeof value, &length));
  CHECK(length == (int)strlen(value));
  return value;
}

/* ---- What Slurm's library does too. ---- */

static void facts(void) {
  int number;
  CHECK(PMI2_Initialized());
  OK(PMI2_Job_GetRank(&number));
  CHECK(number == rank);
  OK(PMI2_Info_GetSize(&number));
  show("of %d, or %d", size, number);
  OK(PMI2_Job_GetId(value, sizeof value));
  SAME(value, text("%s.%s", getenv("SLURM_JOB_ID"), getenv("SLURM_STEP_ID")));
  OK(PMI2_Info_GetJobAttrIntArray("universeSize", &number, 1, &length, &found));
  show("the universe is %d: length %d, found %d", number, length, found);
  OK(PMI2_Info_GetJobAttr("PMI_netinfo_of_task", value, sizeof value, &found));
  show("the network is %s", value);
  OK(PMI2_Info_GetJobAttr("Absent", value, sizeof value, &found));
  show("found %d", found);
}

static void exchange(void) {
  for (int round = 0; round < 3; round++) {
    OK(PMI2_KVS_Put(text("k%d-%d", round, rank), text("a b=c%d", round + rank)));
    OK(PMI2_KVS_Fence());
    for (int peer = 0; peer < size; peer++) {
      SAME(get(text("k%d-%d", round, peer)), text("a b=c%d", round + peer));
    }
  }
  OK(PMI2_KVS_Put(text("unfenced%d", rank), "v"));
  SHOW(PMI2_KVS_Get(NULL, rank, text("unfenced%d", rank), value, sizeof value, &length));
  SHOW(PMI2_KVS_Get("any job", 99, "k0-0", value, sizeof value, &length));
}

static void duplicates(void) {
  for (int round = 0; round < 2; round++) {
    if (rank == 0) OK(PMI2_KVS_Put("k", text("round %d", round)));
    OK(PMI2_KVS_Fence());
    show("%s", get("k"));
    OK(PMI2_KVS_Fence());
  }
}

static void node_attributes(void) {
  int numbers[3];
  if (atoi(getenv("SLURM_LOCALID") ?: "0") == 0) {
    usleep(100000);
    OK(PMI2_Info_PutNodeAttr("numbers", "4,-5,6"));
    OK(PMI2_Info_PutNodeAttr("leader", text("%d", rank)));
  }
  OK(PMI2_Info_GetNodeAttr("leader", value, sizeof value, &found, 1));
  show("the leader is %s: found %d", value, found);
  OK(PMI2_Info_GetNodeAttrIntArray("numbers", numbers, 3, &length, &found));
  CHECK(found && length == 3 && numbers[0] == 4 && numbers[1] == -5 && numbers[2] == 6);
  OK(PMI2_Info_GetNodeAttr("absent", value, sizeof value, &found, 0));
  CHECK(!found);
}

/* Slurm numbers the ring by node, so positions are compared with each other and not with ranks. */
static void ring(void) {
  char left[16], right[16];
  int position, count;
  OK(PMIX_Ring(text("%d", rank), &position, &count, left, right, sizeof left));
  OK(PMI2_KVS_Put(text("at%d", position), text("%d", rank)));
  OK(PMI2_KVS_Fence());
  SAME(left, get(text("at%d", (position + size - 1) % size)));
  SAME(right, get(text("at%d", (position + 1) % size)));
  show("in a ring of %d", count);
}

static void names(void) {
  if (rank == 0) OK(PMI2_Nameserv_publish("service", NULL, "port 1"));
  OK(PMI2_KVS_Fence());
  OK(PMI2_Nameserv_lookup("service", NULL, value, sizeof value));
  show("%s", value);
  OK(PMI2_KVS_Fence());
  if (rank == 0) OK(PMI2_Nameserv_unpublish("service", NULL));
  OK(PMI2_KVS_Fence());
  SHOW(PMI2_Nameserv_lookup("service", NULL, value, sizeof value));
}

/* ---- What only muster's does. ---- */

static void bounds(void) {
  char left[4], right[4];
  int numbers[2];
  OK(PMI2_KVS_Put(of_length(64), of_length(LONGEST_VALUE)));
  CHECK(PMI2_KVS_Put(of_length(65), "v") == PMI2_ERR_INVALID_KEY_LENGTH);
  CHECK(PMI2_KVS_Put("k", of_length(LONGEST_VALUE + 1)) == PMI2_ERR_INVALID_VAL_LENGTH);
  CHECK(PMI2_KVS_Put("", "v") == PMI2_ERR_INVALID_KEY);
  CHECK(PMI2_KVS_Put("k", NULL) == PMI2_ERR_INVALID_VAL);
  OK(PMI2_KVS_Fence());
  SAME(get(of_length(64)), of_length(LONGEST_VALUE));
  OK(PMI2_Info_PutNodeAttr("long", of_length(LONGEST_VALUE)));
  OK(PMI2_Info_GetNodeAttr("long", value, sizeof value, &found, 0));
  SAME(value, of_length(LONGEST_VALUE));
  OK(PMI2_Info_PutNodeAttr("three", "1,2,3"));

  const int too_small = PMI2_ERR_INVALID_LENGTH;
  strcpy(value, "untouched");
  CHECK(PMI2_KVS_Get(NULL, 0, of_length(64), value, LONGEST_VALUE, &length) == too_small);
  CHECK(length == -LONGEST_VALUE);
  CHECK(PMI2_Info_GetNodeAttr("long", value, LONGEST_VALUE, &found, 0) == too_small);
  CHECK(PMI2_Info_GetNodeAttrIntArray("three", numbers, 2, &length, &found) == too_small);
  CHECK(PMI2_Job_GetId(value, 2) == too_small);
  CHECK(PMIX_Ring("four", &length, &found, left, right, sizeof left) == too_small);
  SAME(value, "untouched");

  OK(PMI2_Finalize());
  CHECK(!PMI2_Initialized());
  CHECK(PMI2_KVS_Fence() == PMI2_ERR_INIT);
}

static void mapping(void) {
  OK(PMI2_Info_GetJobAttr("PMI_process_mapping", value, sizeof value, &found));
  const char *attribute = text("%s", value);
  SAME(get("PMI_process_mapping"), attribute);
  if (rank == 0) show("application %d of %s", application, value);
  OK(PMI2_KVS_Fence());
}

/* Each thread waits for an attribute from the one before it. */
static void *thread_work(void *argument) {
  const long number = (long)argument;
  if (number == 0) usleep(50000);
  if (number > 0) {
    OK(PMI2_Info_GetNodeAttr(text("%d-%ld", rank, number - 1), value, sizeof value, &found, 1));
  }
  OK(PMI2_Info_PutNodeAttr(text("%d-%ld", rank, number), "v"));
  for (int i = 0; i < 500; i++) OK(PMI2_KVS_Put(text("%d-%ld-%d", rank, number, i), "v"));
  return NULL;
}

static void threads(void) {
  in_threads(thread_work);
  OK(PMI2_KVS_Fence());
  for (int i = 0; i < THREADS * 500; i++) {
    SAME(get(text("%d-%d-%d", (rank + 1) % size, i % THREADS, i / THREADS)), "v");
  }
}

static void quiet_get(void) {
  OK(PMI2_KVS_Put("k", "v"));
  OK(PMI2_KVS_Fence());
  forbid_system_calls();
  SAME(get("k"), "v");
  CHECK(PMI2_KVS_Get(NULL, 0, "absent", value, sizeof value, &length) == PMI2_ERR_OTHER);
  _exit(0);
}

static void relay(void) {
  OK(PMI2_KVS_Fence());
  const char *so_far = get(text("pmi%d", (rank + 1) % size));
  OK(PMI2_KVS_Put(text("pmi2-%d", rank), text("%s libpmi2", so_far)));
}

static void spawn(void) {
  const char *commands[] = {"true"};
  int none = 0, one = 1, error;
  CHECK(PMI2_Job_Spawn(1, commands, &none, NULL, &one, NULL, NULL, 0, NULL, value, sizeof value,
                       &error) == PMI2_ERR_OTHER);
  CHECK(PMI2_Job_Connect("1.0", NULL) == PMI2_ERR_OTHER);
  CHECK(PMI2_Job_Disconnect("1.0") == PMI2_ERR_OTHER);
}

static void abort_step(void) {
  if (rank == size - 1) PMI2_Abort(7, "out of luck");
  pause();
}

static void abort_alone(void) {
  if (rank == size - 1) PMI2_Abort(0, "only me");
  usleep(700000);
  show("goes on");
}

int main(int argc, char **argv) {
  static const struct test_case cases[] = {
      {"facts", facts},
      {"exchange", exchange},
      {"duplicates", duplicates},
      {"node_attributes", node_attributes},
      {"ring", ring},
      {"names", names},
      {"bounds", bounds},
      {"mapping", mapping},
      {"threads", threads},
      {"quiet_get", quiet_get},
      {"relay", relay},
      {"spawn", spawn},
      {"abort", abort_step},
      {"abort_alone", abort_alone},
  };
  const struct test_case *chosen = choose(argc, argv, "PMI2_Init", cases, COUNT(cases));
  int spawned;
  OK(PMI2_Init(&spawned, &size, &rank, &application));
  CHECK(!spawned);
  chosen->run();
  OK(PMI2_Finalize());
  return 0;
}
