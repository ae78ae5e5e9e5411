/* What nccl_stand_in.c shows to the program that tests with it. */
#ifndef MUSTER_TESTS_NCCL_STAND_IN_H
#define MUSTER_TESTS_NCCL_STAND_IN_H

#include <pthread.h>
#include <stddef.h>

#include "stand_in_cuda.h"

struct ncclComm {
  char line[200];
  const char *context;
  int ranks;
  int state;
  int polls;
  int needs_init_thread;
  pthread_t init_thread;
};

typedef struct {
  size_t size;
  int blocking;
} StandInConfig;

/* Uses the communicator, to ask for its size. ncclCommCount() itself would clash with an nccl.h. */
int stand_in_size_of(struct ncclComm *comm);

#endif
