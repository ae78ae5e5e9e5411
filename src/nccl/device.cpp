#include "nccl/device.hpp"

#include <dlfcn.h>

#include <cstdlib>

#include "base/failure.hpp"

namespace muster::nccl {
namespace {

void *load_driver() {
  void *driver = ::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NODELETE);
  if (driver == nullptr) {
    fail(MUSTER_ERR_NCCL, "no GPU: cannot load the CUDA driver ({})", printable(::dlerror()));
  }
  return driver;
}

// Returns the CUresult. The arguments' types must be the function's own.
template <class... Args>
int try_call(const char *name, Args... arguments) {
  static void *const driver = load_driver();
  const auto function = reinterpret_cast<int (*)(Args...)>(::dlsym(driver, name));
  if (function == nullptr) fail(MUSTER_ERR_NCCL, "the CUDA driver has no {}", name);
  return function(arguments...);
}

void check(const char *name, int result) {
  if (result == 0) return;
  const char *text = nullptr;
  try_call("cuGetErrorString", result, &text);
  fail(MUSTER_ERR_NCCL, "{} failed: {}", name, text == nullptr ? std::to_string(result) : text);
}

template <class... Args>
void call(const char *name, Args... arguments) {
  check(name, try_call(name, arguments...));
}

uint32_t count_devices() {
  constexpr int kNoDevice = 100;
  int count = 0;
  if (const int result = try_call("cuInit", 0U); result != kNoDevice) {
    check("cuInit", result);
    call("cuDeviceGetCount", &count);
  }
  if (count <= 0) {
    fail(MUSTER_ERR_NCCL,
         "no GPU is visible to this task; ask srun for one with --gpus-per-node or "
         "--gpus-per-task");
  }
  return static_cast<uint32_t>(count);
}

uint32_t preferred_index(uint32_t local_rank) {
  const char *text = std::getenv("MUSTER_DEVICE");
  if (text == nullptr || *text == '\0') return local_rank;
  const auto index = parse_number<uint32_t>(trim(text));
  if (!index) fail(MUSTER_ERR_ARGUMENT, "MUSTER_DEVICE is {}, not a GPU's number", quote(text));
  return *index;
}

}  // namespace

Device Device::choose(uint32_t local_rank) {
  const uint32_t count = count_devices();
  Device chosen;
  call("cuCtxGetCurrent", &chosen.context_);
  if (chosen.context_ != nullptr) return chosen;
  int device = 0;
  call("cuDeviceGet", &device, static_cast<int>(preferred_index(local_rank) % count));
  // Never released, just as the runtime never releases it.
  call("cuDevicePrimaryCtxRetain", &chosen.context_, device);
  chosen.make_current();
  return chosen;
}

void Device::make_current() const { call("cuCtxSetCurrent", context_); }

}  // namespace muster::nccl
