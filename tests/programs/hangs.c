/* An MPI program whose rank 2 goes astray: hangs CASE. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../doc/examples/settle.h"

static const char *scenario;
static int rank;

static int is(const char *name) { return strcmp(scenario, name) == 0; }

static void touch(const char *prefix) {
  char name[32];
  snprintf(name, sizeof name, "%s.%d", prefix, rank);
  fclose(fopen(name, "w"));
}

__attribute__((noinline)) static void next_batch(void) {
  while (access("go", F_OK) != 0) usleep(20000);
}

__attribute__((noinline)) static long exchange(long value) {
  long sum = 0;
  MPI_Allreduce(&value, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  return sum;
}

static void exit_to_checkpoint(int number) {
  if (number == SIGUSR1 && rank == 2) _exit(99);
}

/* Until the file `go` exists, every turn is the same, and the other ranks wait nearly all of it. */
static long loop(useconds_t pause) {
  long wrong = 0;
  while (exchange(access("go", F_OK) == 0) == 0) {
    if (rank == 2) usleep(pause);
    wrong += exchange(rank) != 6;
  }
  return wrong;
}

int main(int count, char **arguments) {
  scenario = arguments[1];
  MPI_Init(&count, &arguments);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  signal(SIGUSR1, exit_to_checkpoint);
  exchange(0);
  touch("up");
  if (is("healthy") || is("busy")) {
    printf("%ld wrong\n", loop(is("busy") ? 1000 : 700000));
  } else if (rank == 2 && is("other-call")) {
    MPI_Recv(&count, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  } else if (rank == 2 && is("stopped")) {
    raise(SIGSTOP);
  } else if (rank == 2 && is("dies")) {
    raise(SIGKILL);
  } else if ((rank == 2 && is("loader")) || is("dies")) {
    next_batch();
  }
  exchange(0);
  settle_before_finalize(MPI_COMM_WORLD);
  MPI_Finalize();
  if (!is("dies-after-finalize")) return 0;
  if (rank == 2) raise(SIGKILL);
  if (rank == 0) next_batch();
  if (rank == 0) puts("results written");
  return 0;
}
