/* What nccl_stand_in.c shows to the program that tests with it. */
#ifndef MUSTER_TESTS_NCCL_STAND_IN_H
#define MUSTER_TESTS_NCCL_STAND_IN_H

#include <stddef.h>

struct ncclComm {
  char line[200];
  const void *context;
  int polls;
};

typedef struct {
  size_t size;
  int blocking;
} StandInConfig;

int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxGetCurrent(void **context);
int cuCtxSetCurrent(void *context);

#endif
