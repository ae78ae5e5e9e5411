// Copying between a GPU and pinned memory, with the CUDA driver that the program has loaded.
// A program that has loaded none can have no device memory, so muster never loads one itself.
#pragma once

#include "base/types.hpp"

namespace muster::collective::cuda {

// The context of the device that `pointer` is on, or null if it is not on one.
void *context_of(const void *pointer);

// A block of pinned memory, and the one copy to or from it that may be under way. Copies take their
// turn in the default stream, after the work that the program has queued.
class Shuttle : Pinned {
 public:
  Shuttle(void *context, size_t size);
  ~Shuttle();

  void start_download(const char *device, size_t size);
  void start_upload(char *device, size_t size);

  // The block, once the copy has ended.
  char *await();

 private:
  void *context_;
  size_t size_;
  void *block_ = nullptr;
  void *event_ = nullptr;
  bool copying_ = false;
};

}  // namespace muster::collective::cuda
