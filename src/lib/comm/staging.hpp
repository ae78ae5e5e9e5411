// A caller's buffer, read or written front to back, wherever it is.
//
// Host memory is used in place. Device memory passes through two pinned blocks of `chunk` bytes, so
// that one is being copied while the other is in use.
#pragma once

#include <array>
#include <span>

#include "lib/cuda/memory.hpp"

namespace muster::comm {

// If `buffer` is on a GPU, waits for the work that the program has queued, on any stream.
void await_gpu(const void *buffer);

// A Source or a Sink starts with await_gpu(), unless its maker has called that already.
enum class GpuWork { pending, awaited };

class BufferCursor {
 public:
  size_t position() const { return position_; }
  bool done() const { return position_ == size_; }

 protected:
  BufferCursor(const void *data, size_t size, size_t chunk, GpuWork work);

  bool on_device() const { return staging_[0] != nullptr; }
  cuda::StagingBuffer &staging_for(size_t position) const {
    return *staging_[position / chunk_ % 2];
  }
  size_t left_in_chunk(size_t position) const;
  std::span<char> current() const;

  char *data_;
  size_t size_;
  size_t chunk_;
  size_t position_ = 0;
  std::array<std::unique_ptr<cuda::StagingBuffer>, 2> staging_;
};

class Source : public BufferCursor {
 public:
  Source(const void *data, size_t size, size_t chunk, GpuWork work = GpuWork::pending);

  // What comes next: the rest of the chunk, at least.
  View next() const;
  void advance(size_t size);

 private:
  void prefetch(size_t position);
};

class Sink : public BufferCursor {
 public:
  Sink(void *data, size_t size, size_t chunk, GpuWork work = GpuWork::pending)
      : BufferCursor(data, size, chunk, work) {}

  // Where the next bytes go: the rest of the chunk, at least.
  std::span<char> next() const { return current(); }
  // With the last byte, it waits for all to be in place.
  void advance(size_t size);

  void write(View bytes);
};

}  // namespace muster::comm
