// Returns memory to the kernel while large data is being copied, so that the source shrinks as the
// copy grows.
#pragma once

#include "util/types.hpp"

namespace muster {

// For less data than this, the page faults would cost more than the memory is worth.
inline constexpr size_t kLargeData = size_t{16} << 20;
// How much to copy before freeing more.
inline constexpr size_t kCopyStep = size_t{2} << 20;

// Frees the whole pages within `bytes`, which must never be read again.
void discard_pages(View bytes);

// Frees the pages of the heap's free blocks, after each step of a copy of large data.
class HeapTrimmer {
 public:
  explicit HeapTrimmer(size_t total) : next_(total >= kLargeData ? 0 : SIZE_MAX) {}

  void copied(size_t so_far);

 private:
  size_t next_;
};

}  // namespace muster
