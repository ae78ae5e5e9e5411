#include "util/memory.hpp"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

namespace muster {

void discard_pages(View bytes) {
  const auto page = static_cast<size_t>(::getpagesize());
  void *start = const_cast<char *>(bytes.data());
  size_t size = bytes.size();
  if (std::align(page, page, start, size) != nullptr)
    ::madvise(start, size / page * page, MADV_DONTNEED);
}

void HeapTrimmer::copied(size_t so_far) {
  if (so_far < next_) return;
  next_ = so_far + kCopyStep;
  ::malloc_trim(0);
}

}  // namespace muster
