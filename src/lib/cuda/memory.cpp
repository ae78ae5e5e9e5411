#include "lib/cuda/memory.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <mutex>

#include "util/error.hpp"
#include "util/limits.hpp"
#include "util/log.hpp"

namespace muster::cuda {
namespace {

Address address_of(const void *pointer) { return reinterpret_cast<uintptr_t>(pointer); }

struct Attributes {
  Context context = nullptr;
  unsigned memory_type = 0;
  unsigned long long buffer_id = 0;
  int device = 0;
};

// The driver's call fails if the program has not started CUDA. All memory is then host memory.
Attributes attributes_of(const void *pointer) {
  Attributes found;
  std::array asked{kAttributeContext, kAttributeMemoryType, kAttributeBufferId, kAttributeDevice};
  std::array<void *, 4> answers{&found.context, &found.memory_type, &found.buffer_id,
                                &found.device};
  const int result = driver().attributes.unchecked(asked.size(), asked.data(), answers.data(),
                                                   address_of(pointer));
  return result == 0 ? found : Attributes();
}

class InContext : NonCopyable {
 public:
  explicit InContext(Context context) { driver().push_context(context); }
  ~InContext() {
    Context context = nullptr;
    driver().pop_context.unchecked(&context);
  }
};

void await_context(Context context) {
  const InContext current(context);
  driver().await_context();
}

// Null if the program does not use the device's primary context. Retaining the context would then
// create it, which takes GPU memory.
Context active_primary_context(int device) {
  unsigned flags = 0;
  int active = 0;
  driver().primary_context_state(device, &flags, &active);
  if (active == 0) return nullptr;
  Context context = nullptr;
  driver().retain_primary_context(&context, device);
  driver().release_primary_context(device);
  return context;
}

// A cache of pinned blocks, because pinning memory takes far longer than filling it, and freeing it
// waits for the GPU. For each power of two, it keeps as many blocks as were ever in use at once.
class BlockPool {
 public:
  PinnedBlock take(size_t needed) {
    PinnedBlock block{.size = std::bit_ceil(std::max(needed, kSmallestBlock))};
    const std::lock_guard lock(mutex_);
    while (const auto idle = idle_.extract(block.size)) {
      if (still_exists(idle.mapped())) return idle.mapped();
    }
    driver().allocate_pinned(&block.start, block.size, kPortableAllocation);
    block.id = attributes_of(block.start).buffer_id;
    return block;
  }

  void give_back(const PinnedBlock &block) {
    const std::lock_guard lock(mutex_);
    idle_.emplace(block.size, block);
  }

 private:
  static constexpr size_t kSmallestBlock = 64 * limits::kKiB;

  // Resetting a context frees its blocks, and the program may then be given the same address.
  static bool still_exists(const PinnedBlock &block) {
    const Attributes found = attributes_of(block.start);
    return found.memory_type == kHostMemory && found.buffer_id == block.id;
  }

  std::mutex mutex_;
  std::multimap<size_t, PinnedBlock> idle_;
};

// Never destroyed, since other threads may still be copying when the process exits.
BlockPool &block_pool() {
  static auto *const pool = new BlockPool;
  return *pool;
}

}  // namespace

Context context_of(const void *pointer) {
  if (!driver_is_loaded()) return nullptr;
  const Attributes found = attributes_of(pointer);
  if (found.memory_type != kDeviceMemory) return nullptr;
  if (found.context != nullptr) return found.context;
  // Memory from a stream-ordered pool belongs to its device, and to no context.
  Context primary = active_primary_context(found.device);
  if (primary == nullptr) driver().retain_primary_context(&primary, found.device);
  return primary;
}

void await_queued_work(Context owner) {
  await_context(owner);
  Context current = nullptr;
  driver().get_context(&current);
  if (current != nullptr && current != owner) await_context(current);
  int count = 0;
  driver().count_devices(&count);
  for (int index = 0; index < count; ++index) {
    int device = 0;
    driver().get_device(&device, index);
    Context primary = active_primary_context(device);
    if (primary != nullptr && primary != owner && primary != current) await_context(primary);
  }
}

StagingBuffer::StagingBuffer(Context context, size_t size) : context_(context) {
  const InContext current(context_);
  block_ = block_pool().take(size);
  const int result = driver().create_event.unchecked(&event_, kUntimedEvent);
  if (result != 0) block_pool().give_back(block_);
  check("cuEventCreate", result);
}

StagingBuffer::~StagingBuffer() {
  log_if_fails("wait for a copy to or from the GPU", [this] { await(); });
  log_if_fails("free a staging buffer", [this] {
    block_pool().give_back(block_);
    const InContext current(context_);
    driver().destroy_event(event_);
  });
}

void StagingBuffer::start_download(const char *device, size_t size) {
  const InContext current(context_);
  driver().download(block_.start, address_of(device), size, nullptr);
  driver().record_event(event_, nullptr);
  copying_ = true;
}

void StagingBuffer::start_upload(char *device, size_t size) {
  const InContext current(context_);
  driver().upload(address_of(device), block_.start, size, nullptr);
  driver().record_event(event_, nullptr);
  copying_ = true;
}

char *StagingBuffer::await() {
  if (copying_) {
    copying_ = false;
    const InContext current(context_);
    driver().await_event(event_);
  }
  return static_cast<char *>(block_.start);
}

}  // namespace muster::cuda
