// Copying between a GPU and pinned memory. A program that has not loaded the CUDA driver can have
// no device memory, so nothing here loads it.
#pragma once

#include "lib/cuda/driver.hpp"

namespace muster::cuda {

// The context of the device that `pointer` is on, or null if it is not on one.
Context context_of(const void *pointer);

// Waits for all queued work that could touch the memory of `owner`. Nothing tells which streams use
// a buffer, and a stream of one GPU can write to another's memory. So this waits for every stream
// of `owner`, of the thread's current context, and of each primary context that is in use.
void await_queued_work(Context owner);

struct PinnedBlock {
  void *start = nullptr;
  size_t size = 0;
  // The driver's buffer id, which no other allocation ever gets.
  unsigned long long id = 0;
};

// A block of pinned memory, with at most one copy to or from it in flight. Copies are queued in the
// legacy default stream.
class StagingBuffer : NonCopyable {
 public:
  StagingBuffer(Context context, size_t size);
  ~StagingBuffer();

  void start_download(const char *device, size_t size);
  void start_upload(char *device, size_t size);

  // Waits for the copy in flight, if any, and returns the block.
  char *await();

 private:
  Context context_;
  PinnedBlock block_;
  Event event_ = nullptr;
  bool copying_ = false;
};

}  // namespace muster::cuda
