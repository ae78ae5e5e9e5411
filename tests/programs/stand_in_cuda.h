/* The functions of stand_in_cuda.c that other stand-ins and test programs call directly. */
#ifndef MUSTER_TESTS_STAND_IN_CUDA_H
#define MUSTER_TESTS_STAND_IN_CUDA_H

/* A context is the address of its GPU's digit in CUDA_VISIBLE_DEVICES. */
int cuDevicePrimaryCtxRetain(const char **context, int device);
int cuCtxGetCurrent(const char **context);
int cuCtxSetCurrent(const char *context);

#endif
