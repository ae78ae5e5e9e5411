/* A STAND-IN for the CUDA driver, libcuda.so.1, for machines with no GPU. It has only what muster
 * and its tests call, and is stricter than the real one where that shows mistakes:
 *
 *   - a device pointer faults if the processor touches it;
 *   - an asynchronous copy needs a current context and pinned memory;
 *   - a stream does its work only when it is waited for, and never waits for another stream.
 *
 * CUDA_VISIBLE_DEVICES lists the GPUs, each by one digit; by default 0,1,2,3. Only one thread at a
 * time may use memory and streams.
 */
#include "stand_in_cuda.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
  OK = 0,
  INVALID_VALUE = 1,
  NOT_INITIALIZED = 3,
  NO_DEVICE = 100,
  INVALID_DEVICE = 101,
  INVALID_CONTEXT = 201,
  INVALID_HANDLE = 400,
  NOT_READY = 600
};
enum { MOST = 256, MOST_GPUS = 10, MOST_STREAMS = 64 };

int cuGetErrorString(int error, const char **text) {
  *text = error == INVALID_VALUE    ? "invalid argument"
          : error == INVALID_HANDLE ? "invalid resource handle"
                                    : "another error";
  return OK;
}

/* ---- Devices and contexts ---- */

static _Atomic int started, is_active[MOST_GPUS];
static _Thread_local const char *context_stack[MOST];
static _Thread_local int depth;

static const char *visible(void) {
  const char *list = getenv("CUDA_VISIBLE_DEVICES");
  return list == NULL ? "0,1,2,3" : list;
}

static int device_count(void) { return (int)(strlen(visible()) + 1) / 2; }
static const char *primary_context(int device) { return visible() + 2 * device; }
static const char *current(void) { return context_stack[depth]; }
static int current_device(void) { return (int)(current() - visible()) / 2; }

int cuInit(unsigned flags) {
  started = flags == 0 && device_count() > 0;
  return started ? OK : NO_DEVICE;
}

int cuDeviceGetCount(int *count) {
  *count = device_count();
  return OK;
}

int cuDeviceGet(int *device, int index) {
  *device = index;
  return index < device_count() ? OK : INVALID_DEVICE;
}

int cuDevicePrimaryCtxRetain(const char **context, int device) {
  if (device >= device_count()) return INVALID_DEVICE;
  is_active[device] = 1;
  *context = primary_context(device);
  return OK;
}

int cuDevicePrimaryCtxRelease_v2(int device) { return is_active[device] ? OK : INVALID_CONTEXT; }

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
  *flags = 0;
  *active = is_active[device];
  return OK;
}

int cuCtxGetCurrent(const char **context) {
  *context = current();
  return OK;
}

int cuCtxSetCurrent(const char *context) {
  context_stack[depth] = context;
  return OK;
}

int cuCtxPushCurrent_v2(const char *context) {
  if (context == NULL) return INVALID_VALUE;
  context_stack[++depth] = context;
  return OK;
}

int cuCtxPopCurrent_v2(const char **context) {
  if (depth == 0) return INVALID_CONTEXT;
  *context = context_stack[depth--];
  return OK;
}

/* ---- Memory ---- */

/* Pinned memory that a reset has freed is VACATED: the next block of its size gets its address. */
enum type { UNUSED = 0, HOST = 1, DEVICE = 2, VACATED };

static struct region {
  char *start, *bytes;
  size_t size;
  enum type type;
  const char *context;
  int device;
  unsigned long long id;
} regions[MOST];

static int pinned_allocations;

static struct region *region_of(const char *pointer, size_t size) {
  for (struct region *r = regions; r < regions + MOST; ++r) {
    if (r->type != HOST && r->type != DEVICE) continue;
    if (pointer >= r->start && pointer + size <= r->start + r->size) return r;
  }
  return NULL;
}

static char *bytes_at(const char *pointer, size_t size, enum type type) {
  const struct region *r = region_of(pointer, size);
  return r != NULL && r->type == type ? r->bytes + (pointer - r->start) : NULL;
}

static struct region *new_region(size_t size, enum type type) {
  for (struct region *r = regions; type == HOST && r < regions + MOST; ++r) {
    if (r->type == VACATED && r->size == size) return r;
  }
  struct region *r = regions;
  while (r->type != UNUSED) {
    if (++r == regions + MOST) abort();
  }
  r->bytes = malloc(size);
  r->start =
      type == HOST ? r->bytes : mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return r;
}

static int allocate(char **pointer, size_t size, enum type type, const char *context) {
  static unsigned long long last_id;
  if (current() == NULL) return INVALID_CONTEXT;
  struct region *r = new_region(size, type);
  *r = (struct region){r->start, r->bytes, size, type, context, current_device(), ++last_id};
  *pointer = r->start;
  return OK;
}

static int release(char *pointer) {
  struct region *r = region_of(pointer, 1);
  if (r == NULL) return INVALID_VALUE;
  if (r->type == DEVICE) munmap(r->start, r->size);
  free(r->bytes);
  r->type = UNUSED;
  return OK;
}

int cuMemAlloc_v2(char **pointer, size_t size) {
  return allocate(pointer, size, DEVICE, current());
}

/* Pool memory has no context, as with the real driver. */
int cuMemAllocAsync(char **pointer, size_t size, void *stream) {
  return stream == NULL ? allocate(pointer, size, DEVICE, NULL) : INVALID_VALUE;
}

int cuMemHostAlloc(char **pointer, size_t size, unsigned flags) {
  ++pinned_allocations;
  return flags == 1 ? allocate(pointer, size, HOST, current()) : INVALID_VALUE;
}

/* Not the real driver's: how often cuMemHostAlloc() has been called. */
int stand_in_pinned_allocations(void) { return pinned_allocations; }

int cuMemFree_v2(char *pointer) { return release(pointer); }
int cuMemFreeHost(char *pointer) { return release(pointer); }

int cuDevicePrimaryCtxReset_v2(int device) {
  for (struct region *r = regions; r < regions + MOST; ++r) {
    if (r->type == HOST && r->device == device) r->type = VACATED;
    if (r->type == DEVICE && r->device == device) release(r->start);
  }
  is_active[device] = 0;
  return OK;
}

int cuPointerGetAttributes(unsigned count, const int *asked, void **answers, const char *pointer) {
  static const struct region unknown = {.device = -2};
  if (!started) return NOT_INITIALIZED;
  const struct region *r = region_of(pointer, 1);
  if (r == NULL) r = &unknown;
  for (unsigned at = 0; at < count; ++at) {
    if (asked[at] == 1) *(const char **)answers[at] = r->context;
    if (asked[at] == 2) *(unsigned *)answers[at] = r->type;
    if (asked[at] == 7) *(unsigned long long *)answers[at] = r->id;
    if (asked[at] == 9) *(int *)answers[at] = r->device;
  }
  return OK;
}

/* These two do not wait for queued work, so they show whether libmuster has waited for it. */
int cuMemcpyHtoD_v2(char *device, const char *host, size_t size) {
  memcpy(bytes_at(device, size, DEVICE), host, size);
  return OK;
}

int cuMemcpyDtoH_v2(char *host, const char *device, size_t size) {
  memcpy(host, bytes_at(device, size, DEVICE), size);
  return OK;
}

/* ---- Streams ---- */

/* A copy or, with no `from`, a fill. */
struct work {
  char *to;
  const char *from;
  size_t size;
  unsigned char value;
};

/* First each GPU's legacy default stream and its per-thread one, then those that were created. */
static struct stream {
  int device;
  struct work queue[MOST];
  size_t queued, finished;
} streams[MOST_STREAMS];

static struct stream *next_stream = streams + 2 * MOST_GPUS;

static int find_stream(struct stream **stream) {
  enum { PER_THREAD = 2 };
  const uintptr_t handle = (uintptr_t)*stream;
  if (handle > PER_THREAD) return *stream >= streams && *stream < next_stream ? OK : INVALID_HANDLE;
  if (current() == NULL) return INVALID_CONTEXT;
  *stream = &streams[2 * current_device() + (handle == PER_THREAD)];
  (*stream)->device = current_device();
  return OK;
}

static int enqueue(struct stream *stream, struct work work) {
  const int result = find_stream(&stream);
  if (result != OK) return result;
  if (work.to == NULL || stream->queued - stream->finished == MOST) return INVALID_VALUE;
  stream->queue[stream->queued++ % MOST] = work;
  return OK;
}

static int enqueue_copy(struct stream *stream, char *to, const char *from, size_t size) {
  return from == NULL ? INVALID_VALUE : enqueue(stream, (struct work){to, from, size, 0});
}

static void run_until(struct stream *stream, size_t count) {
  for (; stream->finished < count; ++stream->finished) {
    const struct work *work = &stream->queue[stream->finished % MOST];
    if (work->from == NULL) {
      memset(work->to, work->value, work->size);
    } else {
      memcpy(work->to, work->from, work->size);
    }
  }
}

/* The stand-in makes only non-blocking streams. */
int cuStreamCreate(struct stream **stream, unsigned flags) {
  if (current() == NULL) return INVALID_CONTEXT;
  if (flags != 1 || next_stream == streams + MOST_STREAMS) return INVALID_VALUE;
  *stream = next_stream++;
  (*stream)->device = current_device();
  return OK;
}

int cuMemcpyDtoHAsync_v2(char *host, const char *device, size_t size, struct stream *stream) {
  return enqueue_copy(stream, bytes_at(host, size, HOST), bytes_at(device, size, DEVICE), size);
}

int cuMemcpyHtoDAsync_v2(char *device, const char *host, size_t size, struct stream *stream) {
  return enqueue_copy(stream, bytes_at(device, size, DEVICE), bytes_at(host, size, HOST), size);
}

int cuMemsetD8Async(char *pointer, unsigned char value, size_t size, struct stream *stream) {
  const struct region *r = region_of(pointer, size);
  if (r == NULL) return INVALID_VALUE;
  return enqueue(stream, (struct work){bytes_at(pointer, size, r->type), NULL, size, value});
}

/* The tests use it only to delay a stream, and a stream here needs no delaying. */
int cuLaunchHostFunc(struct stream *stream, void (*function)(void *), void *argument) {
  (void)argument;
  return function == NULL ? INVALID_VALUE : find_stream(&stream);
}

int cuStreamQuery(struct stream *stream) {
  const int result = find_stream(&stream);
  return result == OK && stream->finished < stream->queued ? NOT_READY : result;
}

int cuStreamSynchronize(struct stream *stream) {
  const int result = find_stream(&stream);
  if (result == OK) run_until(stream, stream->queued);
  return result;
}

int cuCtxSynchronize(void) {
  if (current() == NULL) return INVALID_CONTEXT;
  for (struct stream *stream = streams; stream < next_stream; ++stream) {
    if (stream->device == current_device()) run_until(stream, stream->queued);
  }
  return OK;
}

/* ---- Events ---- */

struct event {
  struct stream *stream;
  size_t queued_before;
};

int cuEventCreate(struct event **event, unsigned flags) {
  *event = calloc(1, sizeof **event);
  return flags == 2 ? OK : INVALID_VALUE;
}

int cuEventRecord(struct event *event, struct stream *stream) {
  const int result = find_stream(&stream);
  if (result == OK) *event = (struct event){stream, stream->queued};
  return result;
}

int cuEventSynchronize(const struct event *event) {
  run_until(event->stream, event->queued_before);
  return OK;
}

int cuEventDestroy_v2(struct event *event) {
  free(event);
  return OK;
}
