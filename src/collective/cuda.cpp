#include "collective/cuda.hpp"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <atomic>
#include <bit>
#include <map>
#include <mutex>

#include "base/failure.hpp"

namespace muster::collective::cuda {
namespace {

// From the driver's ABI, which lets muster build without CUDA's headers.
constexpr int kAttributeContext = 1;
constexpr int kAttributeMemoryType = 2;
constexpr int kAttributeDevice = 9;
constexpr unsigned kHostMemory = 1;
constexpr unsigned kDeviceMemory = 2;
constexpr unsigned kPortableAllocation = 1;
constexpr unsigned kUntimedEvent = 2;

constexpr size_t kMostIdleBlocks = 8;

[[noreturn]] void fail_call(View name, int result);

template <class... Arguments>
class Function {
 public:
  Function(void *library, const char *name)
      : name_(name), function_(reinterpret_cast<decltype(function_)>(::dlsym(library, name))) {}

  int unchecked(Arguments... arguments) const {
    constexpr int kNotFound = 500;
    return function_ == nullptr ? kNotFound : function_(arguments...);
  }

  void operator()(Arguments... arguments) const {
    if (const int result = unchecked(arguments...)) fail_call(name_, result);
  }

 private:
  const char *name_;
  int (*function_)(Arguments...);
};

struct Driver {
  void *library;
  Function<int, const char **> error_text{library, "cuGetErrorString"};
  Function<unsigned, const int *, void **, const void *> attributes{library,
                                                                    "cuPointerGetAttributes"};
  Function<void **, int> retain_primary_context{library, "cuDevicePrimaryCtxRetain"};
  Function<void *> push_context{library, "cuCtxPushCurrent_v2"};
  Function<void **> pop_context{library, "cuCtxPopCurrent_v2"};
  Function<void **, size_t, unsigned> allocate_pinned{library, "cuMemHostAlloc"};
  Function<void *> free_pinned{library, "cuMemFreeHost"};
  Function<void *, const void *, size_t, void *> download{library, "cuMemcpyDtoHAsync_v2"};
  Function<void *, const void *, size_t, void *> upload{library, "cuMemcpyHtoDAsync_v2"};
  Function<void **, unsigned> create_event{library, "cuEventCreate"};
  Function<void *, void *> record_event{library, "cuEventRecord"};
  Function<void *> await_event{library, "cuEventSynchronize"};
  Function<void *> destroy_event{library, "cuEventDestroy_v2"};

  std::mutex mutex{};
  std::map<int, void *> primary_contexts{};
  // Pinning memory takes far longer than filling it. By size.
  std::multimap<size_t, void *> idle_blocks{};
};

std::atomic<Driver *> found_driver = nullptr;

Driver &driver() { return *found_driver; }

void fail_call(View name, int result) {
  const char *text = nullptr;
  driver().error_text.unchecked(result, &text);
  fail(MUSTER_ERR_CUDA, "{} failed: {} ({})", name, text == nullptr ? "unknown error" : text,
       result);
}

// Asking the loader for a library that it lacks is slow, so that waits until it has loaded another.
bool find_driver() {
  if (found_driver != nullptr) return true;
  static std::atomic<unsigned long long> loads_seen = 0;
  unsigned long long loads = 0;
  const auto count = [](dl_phdr_info *info, size_t, void *loads) {
    *static_cast<unsigned long long *>(loads) = info->dlpi_adds;
    return 1;
  };
  ::dl_iterate_phdr(count, &loads);
  if (loads == loads_seen) return false;
  void *library = ::dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  if (library == nullptr) {
    ::dlerror();
    loads_seen = loads;
    return false;
  }
  static auto *const driver = new Driver{library};
  found_driver = driver;
  return true;
}

struct Whereabouts {
  void *context = nullptr;
  unsigned memory_type = 0;
  int device = 0;
};

// The call fails if the program has not started CUDA, and then all memory is ordinary.
Whereabouts whereabouts_of(const void *pointer) {
  Whereabouts found;
  constexpr std::array kAsked{kAttributeContext, kAttributeMemoryType, kAttributeDevice};
  std::array<void *, 3> answers{&found.context, &found.memory_type, &found.device};
  const int result =
      driver().attributes.unchecked(kAsked.size(), kAsked.data(), answers.data(), pointer);
  return result == 0 ? found : Whereabouts();
}

class InContext : Pinned {
 public:
  explicit InContext(void *context) { driver().push_context(context); }
  ~InContext() {
    void *context = nullptr;
    driver().pop_context.unchecked(&context);
  }
};

void *take_block(size_t size) {
  const std::lock_guard lock(driver().mutex);
  while (const auto idle = driver().idle_blocks.extract(size)) {
    // A block goes with its context, which the program may have reset.
    if (whereabouts_of(idle.mapped()).memory_type == kHostMemory) return idle.mapped();
  }
  void *block = nullptr;
  driver().allocate_pinned(&block, size, kPortableAllocation);
  return block;
}

void give_back(void *block, size_t size) {
  const std::lock_guard lock(driver().mutex);
  auto &idle = driver().idle_blocks;
  idle.emplace(size, block);
  if (idle.size() > kMostIdleBlocks) driver().free_pinned(idle.extract(idle.begin()).mapped());
}

}  // namespace

void *context_of(const void *pointer) {
  if (!find_driver()) return nullptr;
  const Whereabouts found = whereabouts_of(pointer);
  if (found.memory_type != kDeviceMemory) return nullptr;
  if (found.context != nullptr) return found.context;
  // Memory from a pool belongs to its device, and to no context.
  const std::lock_guard lock(driver().mutex);
  void *&primary = driver().primary_contexts[found.device];
  if (primary == nullptr) driver().retain_primary_context(&primary, found.device);
  return primary;
}

Shuttle::Shuttle(void *context, size_t size) : context_(context), size_(std::bit_ceil(size)) {
  const InContext current(context_);
  block_ = take_block(size_);
  if (const int result = driver().create_event.unchecked(&event_, kUntimedEvent)) {
    give_back(block_, size_);
    fail_call("cuEventCreate", result);
  }
}

Shuttle::~Shuttle() {
  attempt([this] { await(); });
  attempt([this] {
    const InContext current(context_);
    give_back(block_, size_);
    driver().destroy_event(event_);
  });
}

void Shuttle::start_download(const char *device, size_t size) {
  const InContext current(context_);
  driver().download(block_, device, size, nullptr);
  driver().record_event(event_, nullptr);
  copying_ = true;
}

void Shuttle::start_upload(char *device, size_t size) {
  const InContext current(context_);
  driver().upload(device, block_, size, nullptr);
  driver().record_event(event_, nullptr);
  copying_ = true;
}

char *Shuttle::await() {
  if (copying_) {
    copying_ = false;
    const InContext current(context_);
    driver().await_event(event_);
  }
  return static_cast<char *>(block_);
}

}  // namespace muster::collective::cuda
