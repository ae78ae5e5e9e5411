/* A STAND-IN for the CUDA driver, libcuda.so.1, for machines with no GPU. It has only what
 * libmuster and cuda_cases call, and is stricter than the real one where that shows mistakes:
 *
 *   - a device pointer faults if the processor touches it;
 *   - a copy needs a current context and pinned memory, and happens only when it is waited for.
 *
 * Device memory from cuMemAllocAsync has no context, as with the real driver. For one thread only.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { OK = 0, INVALID_VALUE = 1, NOT_INITIALIZED = 3, INVALID_CONTEXT = 201 };
enum { HOST = 1, DEVICE = 2, MOST = 256 };

static struct region {
  char *start, *bytes;
  size_t size;
  unsigned type;
  void *context;
} regions[MOST];

static struct copy {
  char *to;
  const char *from;
  size_t size;
} stream[MOST];

static size_t queued, finished;
static int started, depth, primary;

static struct region *region_of(const char *pointer, size_t size) {
  for (struct region *r = regions; r < regions + MOST; ++r) {
    if (r->type != 0 && pointer >= r->start && pointer + size <= r->start + r->size) return r;
  }
  return NULL;
}

static char *bytes_at(const char *pointer, size_t size, unsigned type) {
  const struct region *r = region_of(pointer, size);
  return r != NULL && r->type == type ? r->bytes + (pointer - r->start) : NULL;
}

static int allocate(char **pointer, size_t size, unsigned type, void *context) {
  if (depth == 0) return INVALID_CONTEXT;
  struct region *r = regions;
  while (r->type != 0) {
    if (++r == regions + MOST) abort();
  }
  char *bytes = malloc(size);
  *pointer = type == HOST ? bytes : mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *r = (struct region){*pointer, bytes, size, type, context};
  return OK;
}

static int release(char *pointer) {
  struct region *r = region_of(pointer, 1);
  if (r == NULL) return INVALID_VALUE;
  if (r->type == DEVICE) munmap(r->start, r->size);
  free(r->bytes);
  r->type = 0;
  return OK;
}

static int enqueue(char *to, const char *from, size_t size) {
  if (depth == 0) return INVALID_CONTEXT;
  if (to == NULL || from == NULL || queued - finished == MOST) return INVALID_VALUE;
  stream[queued++ % MOST] = (struct copy){to, from, size};
  return OK;
}

int cuInit(unsigned flags) { return started = 1, (int)flags; }

int cuGetErrorString(int error, const char **text) {
  *text = error == INVALID_VALUE ? "invalid argument" : "another error";
  return OK;
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
  *context = &primary;
  return device == 0 ? OK : INVALID_VALUE;
}

int cuCtxPushCurrent_v2(void *context) {
  return context == &primary ? (++depth, OK) : INVALID_VALUE;
}

int cuCtxPopCurrent_v2(void **context) {
  *context = &primary;
  return depth-- > 0 ? OK : INVALID_CONTEXT;
}

int cuPointerGetAttributes(unsigned count, const int *asked, void **answers, const char *pointer) {
  if (!started) return NOT_INITIALIZED;
  const struct region *r = region_of(pointer, 1);
  for (unsigned at = 0; at < count; ++at) {
    if (asked[at] == 1) *(void **)answers[at] = r == NULL ? NULL : r->context;
    if (asked[at] == 2) *(unsigned *)answers[at] = r == NULL ? 0 : r->type;
    if (asked[at] == 9) *(int *)answers[at] = r == NULL ? -2 : 0;
  }
  return OK;
}

int cuMemAlloc_v2(char **pointer, size_t size) { return allocate(pointer, size, DEVICE, &primary); }
int cuMemAllocAsync(char **pointer, size_t size, void *on) {
  return allocate(pointer, size, DEVICE, on);
}
int cuMemHostAlloc(char **pointer, size_t size, unsigned flags) {
  return flags == 1 ? allocate(pointer, size, HOST, &primary) : INVALID_VALUE;
}
int cuMemFree_v2(char *pointer) { return release(pointer); }
int cuMemFreeHost(char *pointer) { return release(pointer); }

int cuMemcpyDtoHAsync_v2(char *host, const char *device, size_t size, void *on) {
  return on ? INVALID_VALUE
            : enqueue(bytes_at(host, size, HOST), bytes_at(device, size, DEVICE), size);
}
int cuMemcpyHtoDAsync_v2(char *device, const char *host, size_t size, void *on) {
  return on ? INVALID_VALUE
            : enqueue(bytes_at(device, size, DEVICE), bytes_at(host, size, HOST), size);
}

/* These two pass what is queued, so they see whether libmuster has waited for it. */
int cuMemcpyHtoD_v2(char *device, const char *host, size_t size) {
  return memcpy(bytes_at(device, size, DEVICE), host, size), OK;
}
int cuMemcpyDtoH_v2(char *host, const char *device, size_t size) {
  return memcpy(host, bytes_at(device, size, DEVICE), size), OK;
}

/* An event is the count of copies queued before it. */
int cuEventCreate(size_t **event, unsigned flags) {
  *event = calloc(1, sizeof **event);
  return flags == 2 ? OK : INVALID_VALUE;
}
int cuEventRecord(size_t *event, void *on) { return *event = queued, on ? INVALID_VALUE : OK; }
int cuEventDestroy_v2(size_t *event) { return free(event), OK; }

int cuEventSynchronize(const size_t *event) {
  for (; finished < *event; ++finished) {
    const struct copy *copy = &stream[finished % MOST];
    memcpy(copy->to, copy->from, copy->size);
  }
  return OK;
}
