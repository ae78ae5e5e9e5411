/* What an MPI library asks of its launcher, one case per run: mpi_cases CASE.
 *
 * One rank prints, and what it prints is the same under every MPI.
 */
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#include "../../doc/examples/settle.h"

enum { kMaxRanks = 64, kAbortCode = 7 };

static int rank_in(MPI_Comm comm) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

static int size_of(MPI_Comm comm) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  return size;
}

static int sum_over(MPI_Comm comm, int value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, comm);
  return value;
}

static void gather(MPI_Comm comm, int value, int values[kMaxRanks]) {
  if (size_of(comm) > kMaxRanks) MPI_Abort(comm, EXIT_FAILURE);
  MPI_Allgather(&value, 1, MPI_INT, values, 1, MPI_INT, comm);
}

static void return_errors(void) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

/* The lowest rank that shares memory with this one. */
static int node_leader(MPI_Comm comm) {
  MPI_Comm node;
  int leader = rank_in(comm);
  MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Bcast(&leader, 1, MPI_INT, 0, node);
  MPI_Comm_free(&node);
  return leader;
}

/* "size 4, nodes [0 1 2] [3], sum 6" */
static void describe(MPI_Comm comm) {
  const int size = size_of(comm);
  const int sum = sum_over(comm, rank_in(comm));
  int leaders[kMaxRanks];
  gather(comm, node_leader(comm), leaders);
  if (rank_in(comm) != 0) return;
  printf("size %d, nodes", size);
  for (int leader = 0; leader < size; leader++) {
    if (leaders[leader] != leader) continue;
    printf(" [%d", leader);
    for (int rank = leader + 1; rank < size; rank++) {
      if (leaders[rank] == leader) printf(" %d", rank);
    }
    printf("]");
  }
  printf(", sum %d\n", sum);
}

static void world(void) { describe(MPI_COMM_WORLD); }

/* The world, then each rank's MPI_APPNUM, or -1 where it is not set. */
static void appnum(void) {
  world();
  int *number = NULL;
  int is_set = 0;
  int numbers[kMaxRanks];
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &number, &is_set);
  gather(MPI_COMM_WORLD, is_set ? *number : -1, numbers);
  if (rank_in(MPI_COMM_WORLD) != 0) return;
  printf("appnum");
  for (int rank = 0; rank < size_of(MPI_COMM_WORLD); rank++) printf(" %d", numbers[rank]);
  printf("\n");
}

static void look_up(const char *when, const char *service) {
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank_in(MPI_COMM_WORLD) == 0) {
    const int error = MPI_Lookup_name(service, MPI_INFO_NULL, port);
    printf("%s: %s\n", when, error == MPI_SUCCESS ? port : "not found");
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

/* The last rank publishes a name and withdraws it; the first looks it up at each stage. */
static void names(void) {
  const char service[] = "ocean";
  const char port[MPI_MAX_PORT_NAME] = "harbour-1";
  const bool is_owner = rank_in(MPI_COMM_WORLD) == size_of(MPI_COMM_WORLD) - 1;
  int errors = 0;
  return_errors();
  look_up("before", service);
  if (is_owner) errors += MPI_Publish_name(service, MPI_INFO_NULL, port) != MPI_SUCCESS;
  look_up("published", service);
  if (is_owner) errors += MPI_Unpublish_name(service, MPI_INFO_NULL, port) != MPI_SUCCESS;
  look_up("unpublished", service);
  errors = sum_over(MPI_COMM_WORLD, errors);
  if (rank_in(MPI_COMM_WORLD) == 0) printf("errors: %d\n", errors);
}

/* The last rank aborts while the others wait for it. MPICH 5's MPI_Abort returns to its caller. */
static void abort_world(void) {
  if (rank_in(MPI_COMM_WORLD) == size_of(MPI_COMM_WORLD) - 1) {
    MPI_Abort(MPI_COMM_WORLD, kAbortCode);
    pause();
  }
  MPI_Barrier(MPI_COMM_WORLD);
  printf("survived\n");
}

/* The same while the others compute, so that none fails by itself. */
static void abort_alone(void) {
  if (rank_in(MPI_COMM_WORLD) == size_of(MPI_COMM_WORLD) - 1) abort_world();
  pause();
}

/* proctrack/linuxproc loses an orphan, and Slurm waits for whoever holds the task's output. */
static void leave_a_child(void) {
  if (fork() != 0) return;
  close(STDOUT_FILENO);
  close(STDERR_FILENO);
  sleep(5);
  _exit(0);
}

/* Rank 2 fails in the way that WAY names, while the others go on with their collectives. */
static void fail(void) {
  const char *way = getenv("WAY");
  if (way == NULL) return;
  for (int turn = 0;; turn++) {
    sum_over(MPI_COMM_WORLD, 1);
    if (turn < 3 || rank_in(MPI_COMM_WORLD) != 2) continue;
    if (strcmp(way, "fork") == 0) leave_a_child();
    if (strcmp(way, "abort") == 0) abort();
    if (strcmp(way, "segv") == 0) raise(SIGSEGV);
    if (strcmp(way, "kill") == 0) raise(SIGKILL);
    if (strcmp(way, "term") == 0) raise(SIGTERM);
    if (strcmp(way, "mpi-abort") == 0) MPI_Abort(MPI_COMM_WORLD, kAbortCode);
    exit(strcmp(way, "exit-0") == 0 ? 0 : 3);
  }
}

/* No rank finalizes. Rank 2 exits with 0 once the file `go` exists. The others do 2 s later or, if
 * WAY is "stuck", wait for it. If WAY is "busy" they first work on for a while. */
static void leave(void) {
  const char *way = getenv("WAY");
  const double start = MPI_Wtime();
  int word = sum_over(MPI_COMM_WORLD, 1);
  MPI_Comm rest;
  MPI_Comm_split(MPI_COMM_WORLD, rank_in(MPI_COMM_WORLD) == 2, 0, &rest);
  close(creat("up", 0600));
  while (access("go", F_OK) != 0) usleep(10000);
  if (rank_in(MPI_COMM_WORLD) == 2) _exit(0);
  /* Nearly all of this loop's time is inside one call. */
  for (long round = 0, is_over = 0; way != NULL && strcmp(way, "busy") == 0 && !is_over; ++round) {
    is_over = round % 16 == 0 && MPI_Wtime() > start + 14;
    MPI_Allreduce(MPI_IN_PLACE, &is_over, 1, MPI_LONG, MPI_MAX, rest);
  }
  if (way != NULL && strcmp(way, "stuck") == 0)
    MPI_Recv(&word, 1, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  sleep(2);
  _exit(0);
}

/* Prints the world, and again once the file `go` exists. */
static void hold(void) {
  world();
  while (access("go", F_OK) != 0) usleep(10000);
  world();
}

/* Rank 0 goes on to MPI_Finalize, while the others wait for it. */
static void finalize_early(void) {
  int word = 0;
  if (rank_in(MPI_COMM_WORLD) != 0)
    MPI_Recv(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  exit(MPI_Finalize());
}

/* The lower half of the world accepts the upper half, and the two merge. */
static void connect_halves(void) {
  const bool is_upper = rank_in(MPI_COMM_WORLD) >= size_of(MPI_COMM_WORLD) / 2;
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm half;
  MPI_Comm bridge;
  MPI_Comm merged;
  MPI_Comm_split(MPI_COMM_WORLD, is_upper, 0, &half);
  if (rank_in(MPI_COMM_WORLD) == 0) MPI_Open_port(MPI_INFO_NULL, port);
  MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
  if (is_upper) {
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, half, &bridge);
  } else {
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, half, &bridge);
  }
  MPI_Intercomm_merge(bridge, is_upper, &merged);
  describe(merged);
  MPI_Comm_free(&merged);
  MPI_Comm_disconnect(&bridge);
  MPI_Comm_free(&half);
  if (rank_in(MPI_COMM_WORLD) == 0) MPI_Close_port(port);
}

#ifdef MPI_SESSION_NULL
static MPI_Comm communicator_of(MPI_Group group, const char *tag) {
  MPI_Comm comm;
  MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  return comm;
}

/* The sum of the even ranks, over a communicator that the odd ones never hear of. */
static void sum_even_ranks(MPI_Group everyone, int rank, int size) {
  int range[1][3] = {{0, size - 1, 2}};
  MPI_Group group;
  MPI_Group_range_incl(everyone, 1, range, &group);
  MPI_Comm even = communicator_of(group, "even");
  const int sum = sum_over(even, rank);
  if (rank == 0) printf("even ranks: size %d, sum %d\n", size_of(even), sum);
  MPI_Comm_free(&even);
  MPI_Group_free(&group);
}

/* MPI 4's sessions model, which never calls MPI_Init. */
static void sessions(void) {
  MPI_Session session;
  MPI_Group everyone;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  int set_count = 0;
  MPI_Session_get_num_psets(session, MPI_INFO_NULL, &set_count);
  if (set_count < 2) puts("mpi://WORLD or mpi://SELF is missing");
  MPI_Group_from_session_pset(session, "mpi://WORLD", &everyone);
  MPI_Comm all = communicator_of(everyone, "all");
  describe(all);
  if (rank_in(all) % 2 == 0) sum_even_ranks(everyone, rank_in(all), size_of(all));
  MPI_Barrier(all);
  settle_before_finalize(all);
  MPI_Comm_free(&all);
  MPI_Group_free(&everyone);
  MPI_Session_finalize(&session);
}
#endif

/* The last rank dies while the others wait for it inside MPI: by SIGKILL, or else with the code in
 * EXIT_CODE. If DEATH_NOTE is set, it first makes that file. */
static void die(void) {
  const int last = size_of(MPI_COMM_WORLD) - 1;
  int word = sum_over(MPI_COMM_WORLD, 1);
  if (rank_in(MPI_COMM_WORLD) != last) {
    MPI_Request request;
    MPI_Irecv(&word, 1, MPI_INT, last, 0, MPI_COMM_WORLD, &request);
    for (int done = 0; !done; usleep(1000)) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return;
  }
  usleep(500000);
  const char *note = getenv("DEATH_NOTE");
  const char *code = getenv("EXIT_CODE");
  if (note != NULL) close(creat(note, 0644));
  if (code == NULL) raise(SIGKILL);
  _exit((int)strtol(code == NULL ? "" : code, NULL, 10));
}

/* Says that the world is up, and stays so until a signal ends it. */
static void linger(void) {
  world();
  pause();
}

/* Rank 0 runs the shell command in CHILD, and then the world must still work. */
static void run_child(void) {
  // NOLINTNEXTLINE(cert-env33-c): running a command is what is under test.
  if (rank_in(MPI_COMM_WORLD) == 0)
    puts(system(getenv("CHILD")) == 0 ? "child ran" : "child failed");
  world();
}

/* The two sides of a connection between steps, which pass the port in the file `port`. */
static void accept_step_on(MPI_Comm side) {
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm bridge;
  if (rank_in(MPI_COMM_WORLD) == 0) {
    MPI_Open_port(MPI_INFO_NULL, port);
    FILE *file = fopen("port", "w");
    fputs(port, file);
    fclose(file);
  }
  MPI_Comm_accept(port, MPI_INFO_NULL, 0, side, &bridge);
}

static void accept_step(void) { accept_step_on(MPI_COMM_WORLD); }

static void accept_step_alone(void) {
  if (rank_in(MPI_COMM_WORLD) == 0) accept_step_on(MPI_COMM_SELF);
  MPI_Barrier(MPI_COMM_WORLD);
}

static void connect_step(void) {
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm bridge;
  FILE *file = fopen("port", "r");
  if (file == NULL || fgets(port, sizeof port, file) == NULL) MPI_Abort(MPI_COMM_WORLD, 2);
  fclose(file);
  if (rank_in(MPI_COMM_WORLD) == 0)
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &bridge);
  MPI_Barrier(MPI_COMM_WORLD);
}

#ifdef OMPI_HAVE_MPI_EXT_FTMPI
/* Rank 0 waits for a message from the last rank, which dies before it sends any. The others shrink
 * the world and go on. */
static void survive(void) {
  const int last = size_of(MPI_COMM_WORLD) - 1;
  int word = 0;
  MPI_Comm survivors;
  return_errors();
  if (rank_in(MPI_COMM_WORLD) == last) raise(SIGKILL);
  if (rank_in(MPI_COMM_WORLD) == 0) {
    MPI_Error_class(MPI_Recv(&word, 1, MPI_INT, last, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), &word);
    puts(word == MPIX_ERR_PROC_FAILED ? "the worker has failed" : "another outcome");
  }
  MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors);
  const int sum = sum_over(survivors, rank_in(MPI_COMM_WORLD));
  if (rank_in(survivors) == 0) printf("%d survivors, sum %d\n", size_of(survivors), sum);
  MPI_Comm_free(&survivors);
}

static void fault_tolerance(void) {
  MPI_Init(NULL, NULL);
  survive();
  puts(MPI_Finalize() == MPI_SUCCESS ? "finalized" : "could not finalize");
}
#endif

/* The others are in MPI_Finalize while rank 0 writes its output. */
static void slow_finish(void) {
  MPI_Init(NULL, NULL);
  settle_before_finalize(MPI_COMM_WORLD);
  if (rank_in(MPI_COMM_WORLD) == 0) {
    sleep(2);
    puts("written");
  }
  MPI_Finalize();
}

static const struct {
  const char *name;
  void (*run)(void);
  bool needs_init;
} kCases[] = {
    {"world", world, true},
    {"appnum", appnum, true},
    {"names", names, true},
    {"abort", abort_world, true},
    {"abort-alone", abort_alone, true},
    {"connect", connect_halves, true},
    {"die", die, true},
    {"fail", fail, true},
    {"finalize-early", finalize_early, true},
    {"hold", hold, true},
    {"leave", leave, true},
    {"linger", linger, true},
    {"child", run_child, true},
    {"accept-step", accept_step, true},
    {"accept-step-alone", accept_step_alone, true},
    {"connect-step", connect_step, true},
    {"slow-finish", slow_finish, false},
#ifdef OMPI_HAVE_MPI_EXT_FTMPI
    {"ulfm", fault_tolerance, false},
#endif
#ifdef MPI_SESSION_NULL
    {"sessions", sessions, false},
#endif
};

int main(int argc, char **argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  for (size_t index = 0; argc == 2 && index < sizeof kCases / sizeof *kCases; index++) {
    if (strcmp(argv[1], kCases[index].name) != 0) continue;
    if (!kCases[index].needs_init) {
      kCases[index].run();
      return EXIT_SUCCESS;
    }
    MPI_Init(&argc, &argv);
    kCases[index].run();
    settle_before_finalize(MPI_COMM_WORLD);
    return MPI_Finalize();
  }
  fprintf(stderr, "usage: mpi_cases CASE\n");
  return 2;
}
