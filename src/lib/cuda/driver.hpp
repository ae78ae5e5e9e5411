// The CUDA driver, libcuda.so.1, found at run time. Its ABI is typed in here so that muster builds
// without CUDA's headers; tests/programs/cuda_abi.cu compares the two.
#pragma once

#include <dlfcn.h>

#include "util/types.hpp"

struct CUctx_st;
struct CUevent_st;
struct CUstream_st;

namespace muster::cuda {

using Context = CUctx_st *;
using Event = CUevent_st *;
using Stream = CUstream_st *;
using Address = unsigned long long;

inline constexpr int kErrorNoDevice = 100;
inline constexpr int kErrorNotFound = 500;
inline constexpr int kAttributeContext = 1;
inline constexpr int kAttributeMemoryType = 2;
inline constexpr int kAttributeBufferId = 7;
inline constexpr int kAttributeDevice = 9;
inline constexpr unsigned kHostMemory = 1;
inline constexpr unsigned kDeviceMemory = 2;
inline constexpr unsigned kPortableAllocation = 1;
inline constexpr unsigned kUntimedEvent = 2;

// F(member of Driver, symbol, parameters...). Each function returns a CUresult.
#define MUSTER_CUDA_FUNCTIONS(F)                                               \
  F(init, cuInit, unsigned)                                                    \
  F(error_text, cuGetErrorString, int, const char **)                          \
  F(count_devices, cuDeviceGetCount, int *)                                    \
  F(get_device, cuDeviceGet, int *, int)                                       \
  F(primary_context_state, cuDevicePrimaryCtxGetState, int, unsigned *, int *) \
  F(retain_primary_context, cuDevicePrimaryCtxRetain, Context *, int)          \
  F(release_primary_context, cuDevicePrimaryCtxRelease_v2, int)                \
  F(get_context, cuCtxGetCurrent, Context *)                                   \
  F(set_context, cuCtxSetCurrent, Context)                                     \
  F(push_context, cuCtxPushCurrent_v2, Context)                                \
  F(pop_context, cuCtxPopCurrent_v2, Context *)                                \
  F(await_context, cuCtxSynchronize)                                           \
  F(attributes, cuPointerGetAttributes, unsigned, int *, void **, Address)     \
  F(allocate_pinned, cuMemHostAlloc, void **, size_t, unsigned)                \
  F(download, cuMemcpyDtoHAsync_v2, void *, Address, size_t, Stream)           \
  F(upload, cuMemcpyHtoDAsync_v2, Address, const void *, size_t, Stream)       \
  F(create_event, cuEventCreate, Event *, unsigned)                            \
  F(record_event, cuEventRecord, Event, Stream)                                \
  F(await_event, cuEventSynchronize, Event)                                    \
  F(destroy_event, cuEventDestroy_v2, Event)

// Throws MUSTER_ERR_CUDA, with the driver's text, unless `result` is success.
void check(View function, int result);

template <class... Parameters>
class Function {
 public:
  Function(void *library, const char *name)
      : name_(name), function_(reinterpret_cast<decltype(function_)>(::dlsym(library, name))) {}

  int unchecked(Parameters... arguments) const {
    return function_ == nullptr ? kErrorNotFound : function_(arguments...);
  }

  void operator()(Parameters... arguments) const { check(name_, unchecked(arguments...)); }

 private:
  const char *name_;
  int (*function_)(Parameters...);
};

struct Driver {
  void *library;
#define MUSTER_MEMBER(member, symbol, ...) Function<__VA_ARGS__> member{library, #symbol};
  MUSTER_CUDA_FUNCTIONS(MUSTER_MEMBER)
#undef MUSTER_MEMBER
};

// Loads the driver if the program has not, and throws if there is none.
const Driver &driver();

// Whether the program or muster has loaded the driver. This is cheap, and loads nothing.
bool driver_is_loaded();

}  // namespace muster::cuda
