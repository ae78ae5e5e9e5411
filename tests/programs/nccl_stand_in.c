/* A STAND-IN for libnccl, on top of stand_in_cuda.c, for what cannot run without a GPU. It moves no
 * data and proves nothing about a real GPU. A communicator is a line that says how it was asked
 * for.
 *
 *   STAND_IN_REAL_NCCL     a real libnccl: ids are its own, and init checks in with their roots
 *   STAND_IN_INIT          a letter for each rank in the step, the last for all further ones:
 *                          its init succeeds (.), does so before even a non-blocking call
 *                          returns (q), is slow (s), hangs (h), fails (f) or is killed (k)
 *
 * As in NCCL 2.19 to 2.25, a non-blocking communicator depends on the thread that began its init
 * until its first use. Here that use, or an abort, must come from that thread.
 *
 * With -DBEFORE_SCALABLE it is an NCCL older than 2.23.
 */
#include "nccl_stand_in.h"

#include <dlfcn.h>
#include <signal.h>

#include "nccl_check_in.h"

static void fail_step(void) {}

static int own_rank(void) {
  const char *text = getenv("MUSTER_RANK");
  return text == NULL ? 0 : atoi(text);
}

typedef struct ncclComm *ncclComm_t;
typedef struct {
  char internal[ID_BYTES];
} ncclUniqueId;

enum { SYSTEM_ERROR = 2, INVALID_ARGUMENT = 4, IN_PROGRESS = 7 };

/* The last 4 bytes of an id, which NCCL leaves zero, have its maker's rank in the step. */
enum { MAKER_AT = ID_BYTES - sizeof(int) };

const char *ncclGetErrorString(int result) { return result == SYSTEM_ERROR ? "system error" : "?"; }

const char *ncclGetLastError(ncclComm_t comm) { return comm == NULL ? "told to fail" : "?"; }

int ncclGetUniqueId(ncclUniqueId *id) {
  const char *real = getenv("STAND_IN_REAL_NCCL");
  if (real != NULL) {
    int (*get_id)(ncclUniqueId *) = NULL;
    *(void **)&get_id = dlsym(dlopen(real, RTLD_LAZY), "ncclGetUniqueId");
    REQUIRE(get_id(id) == 0);
  }
  /* These ids must stay as the real library made them: all the same. */
  const int maker = getenv("NCCL_COMM_ID") == NULL ? own_rank() : 0;
  memcpy(id->internal + MAKER_AT, &maker, sizeof maker);
  return 0;
}

static char fate(void) {
  const char *fates = getenv("STAND_IN_INIT");
  if (fates == NULL) return '.';
  const int last = (int)strlen(fates) - 1;
  return fates[own_rank() < last ? own_rank() : last];
}

int ncclCommGetAsyncError(ncclComm_t comm, int *result) {
  if (fate() != 'h' && ++comm->polls == 3) comm->state = fate() == 'f' ? SYSTEM_ERROR : 0;
  *result = comm->state;
  return 0;
}

static void detach_from_init_thread(ncclComm_t comm) {
  REQUIRE(!comm->needs_init_thread || pthread_equal(comm->init_thread, pthread_self()));
  comm->needs_init_thread = 0;
}

int ncclCommCount(ncclComm_t comm, int *count) {
  if (comm->state != 0) return comm->state == IN_PROGRESS ? INVALID_ARGUMENT : comm->state;
  detach_from_init_thread(comm);
  *count = comm->ranks;
  return 0;
}

int stand_in_size_of(ncclComm_t comm) {
  int count = 0;
  REQUIRE(ncclCommCount(comm, &count) == 0);
  return count;
}

int ncclCommAbort(ncclComm_t comm) {
  detach_from_init_thread(comm);
  puts("aborted");
  free(comm);
  return 0;
}

static int init(const char *call, ncclComm_t *comm, int ranks, int rank, int id_count,
                const ncclUniqueId *ids, const StandInConfig *config) {
  const char *current = NULL;
  REQUIRE(cuCtxGetCurrent(&current) == 0 && current != NULL);
  const int blocking = config == NULL || config->blocking;
  if (fate() == 'k') raise(SIGKILL);
  if (fate() == 's') sleep(1);
  while (blocking && fate() == 'h') pause();
  if (blocking && fate() == 'f') return SYSTEM_ERROR;
  if (getenv("STAND_IN_REAL_NCCL") != NULL && getenv("NCCL_COMM_ID") == NULL) {
    meet_at_roots(ids, id_count, rank, ranks, 0);
  }

  *comm = calloc(1, sizeof **comm);
  FILE *line = fmemopen((*comm)->line, sizeof(*comm)->line, "w");
  fprintf(line, "%d/%d on GPU %c, %s with ids from", rank, ranks, *current, call);
  for (int at = 0; at < id_count; at++) {
    int maker = 0;
    memcpy(&maker, ids[at].internal + MAKER_AT, sizeof maker);
    fprintf(line, " %d", maker);
  }
  fclose(line);
  (*comm)->context = current;
  (*comm)->ranks = ranks;
  (*comm)->needs_init_thread = !blocking;
  (*comm)->init_thread = pthread_self();
  (*comm)->state = blocking || fate() == 'q' ? 0 : IN_PROGRESS;
  return (*comm)->state;
}

int ncclCommInitRank(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank) {
  return init("InitRank", comm, ranks, rank, 1, &id, NULL);
}

int ncclCommInitRankConfig(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank, void *config) {
  return init("InitRankConfig", comm, ranks, rank, 1, &id, config);
}

#ifndef BEFORE_SCALABLE
int ncclCommInitRankScalable(ncclComm_t *comm, int ranks, int rank, int id_count, ncclUniqueId *ids,
                             void *config) {
  return init("Scalable", comm, ranks, rank, id_count, ids, config);
}
#endif
