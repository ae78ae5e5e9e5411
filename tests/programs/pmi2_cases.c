/* pmi2_cases CASE: every rank checks one part of PMI-2 through Slurm's libpmi2, and prints "ok". */
#include <slurm/pmi2.h>
#include <string.h>
#include <unistd.h>

#include "require.h"

/* Room for a value that is one byte too long, and its NUL. */
enum { ROOM = PMI2_MAX_VALLEN + 2 };

static int rank;
static int size;
static int application;

static void fail_step(void) { PMI2_Abort(1, "a check failed"); }

static int variable(const char *name) {
  const char *text = getenv(name);
  REQUIRE(text != NULL);
  return text == NULL ? -1 : atoi(text);
}

/* The result is valid until this has been called four more times. */
static const char *numbered(const char *prefix, int number) {
  static char texts[4][64];
  static unsigned next;
  char *text = texts[next++ % 4];
  snprintf(text, sizeof texts[0], "%s%d", prefix, number);
  return text;
}

static void fence(void) { REQUIRE(PMI2_KVS_Fence() == PMI2_SUCCESS); }

static int has(const char *key, const char *expected) {
  char value[ROOM];
  int length = 0;
  return PMI2_KVS_Get(NULL, PMI2_ID_NULL, key, value, sizeof value, &length) == PMI2_SUCCESS &&
         length == (int)strlen(expected) && strcmp(value, expected) == 0;
}

static int lacks(const char *key) {
  char value[ROOM];
  int length = 0;
  return PMI2_KVS_Get(NULL, PMI2_ID_NULL, key, value, sizeof value, &length) != PMI2_SUCCESS;
}

static void store(void) {
  REQUIRE(rank == variable("MUSTER_RANK") && size == variable("MUSTER_SIZE") && application == 0);
  for (int round = 0; round < 3; round++) {
    REQUIRE(PMI2_KVS_Put(numbered("key-", rank), numbered("a=b; c;;", rank + round)) == 0);
    fence();
    for (int other = 0; other < size; other++) {
      REQUIRE(has(numbered("key-", other), numbered("a=b; c;;", other + round)));
    }
  }
  REQUIRE(lacks("absent"));
}

static void longest_value(void) {
  char value[ROOM] = {0};
  memset(value, 'v', PMI2_MAX_VALLEN + 1);
  REQUIRE(PMI2_KVS_Put("too-long", value) != PMI2_SUCCESS);
  value[PMI2_MAX_VALLEN] = '\0';
  if (rank == size - 1) REQUIRE(PMI2_KVS_Put("longest", value) == PMI2_SUCCESS);
  fence();
  REQUIRE(has("longest", value));
  REQUIRE(lacks("too-long"));
}

/* Rank 0 prints the process mapping. */
static void job_attributes(void) {
  char value[ROOM];
  int found = 0;
  REQUIRE(PMI2_Job_GetId(value, sizeof value) == PMI2_SUCCESS);
  const char *job = getenv("PMI_JOBID");
  REQUIRE(job != NULL && strcmp(value, job) == 0);
  REQUIRE(PMI2_Info_GetJobAttr("universeSize", value, sizeof value, &found) == PMI2_SUCCESS);
  REQUIRE(found && atoi(value) == size);
  REQUIRE(PMI2_Info_GetJobAttr("absent", value, sizeof value, &found) == PMI2_SUCCESS && !found);
  REQUIRE(PMI2_Info_GetJobAttr("PMI_process_mapping", value, sizeof value, &found) == 0 && found);
  if (rank == 0) puts(value);
}

static void node_attributes(void) {
  const int node = variable("MUSTER_NODE");
  char value[ROOM];
  int found = 0;
  REQUIRE(PMI2_Info_GetNodeAttr("segment", value, sizeof value, &found, 0) == 0 && !found);
  fence();
  if (variable("MUSTER_LOCAL_RANK") == 0) {
    /* Lets the others start to wait. The outcome is the same if they have not. */
    usleep(100000);
    REQUIRE(PMI2_Info_PutNodeAttr("segment", numbered("on-node-", node)) == PMI2_SUCCESS);
  }
  REQUIRE(PMI2_Info_GetNodeAttr("segment", value, sizeof value, &found, 1) == 0 && found);
  REQUIRE(strcmp(value, numbered("on-node-", node)) == 0);
}

static void ring(void) {
  for (int round = 0; round < 300; round += 100) {
    char left[ROOM];
    char right[ROOM];
    int place = -1;
    int places = -1;
    REQUIRE(PMIX_Ring(numbered("r", round + rank), &place, &places, left, right, ROOM) == 0);
    REQUIRE(place == rank && places == size);
    REQUIRE(strcmp(left, numbered("r", round + (rank + size - 1) % size)) == 0);
    REQUIRE(strcmp(right, numbered("r", round + (rank + 1) % size)) == 0);
  }
}

static void names(void) {
  char port[ROOM];
  if (rank == size - 1) REQUIRE(PMI2_Nameserv_publish("ocean", NULL, "port-7") == PMI2_SUCCESS);
  fence();
  REQUIRE(PMI2_Nameserv_publish("ocean", NULL, "port-8") != PMI2_SUCCESS);
  REQUIRE(PMI2_Nameserv_lookup("ocean", NULL, port, sizeof port) == PMI2_SUCCESS);
  REQUIRE(strcmp(port, "port-7") == 0);
  fence();
  if (rank == size - 1) REQUIRE(PMI2_Nameserv_unpublish("ocean", NULL) == PMI2_SUCCESS);
  fence();
  REQUIRE(PMI2_Nameserv_lookup("ocean", NULL, port, sizeof port) != PMI2_SUCCESS);
}

/* PMI-2 sends no code. The library exits with its first argument, and so must the step. */
static void abort_step(void) {
  if (rank == size - 1) PMI2_Abort(23, "out of cheese");
  for (;;) pause();
}

int main(int count, char **arguments) {
  static const struct {
    const char *name;
    void (*run)(void);
  } cases[] = {
      {"store", store},
      {"longest-value", longest_value},
      {"job-attributes", job_attributes},
      {"node-attributes", node_attributes},
      {"ring", ring},
      {"names", names},
      {"abort", abort_step},
  };
  int spawned = 0;
  REQUIRE(PMI2_Init(&spawned, &size, &rank, &application) == PMI2_SUCCESS && !spawned);
  for (size_t at = 0; count == 2 && at < sizeof cases / sizeof *cases; at++) {
    if (strcmp(cases[at].name, arguments[1]) != 0) continue;
    cases[at].run();
    REQUIRE(PMI2_Finalize() == PMI2_SUCCESS);
    puts("ok");
    return 0;
  }
  fputs("usage: pmi2_cases CASE\n", stderr);
  return 2;
}
