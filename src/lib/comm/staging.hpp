// Sequential access to a caller's buffer, in host or in device memory: a Source reads, and a Sink
// writes.
//
// Host memory is used in place. Device memory is double-buffered through two pinned blocks of
// `chunk` bytes, so that one block is being copied while the other is in use.
#pragma once

#include <array>
#include <span>

#include "lib/cuda/memory.hpp"

namespace muster::comm {

// If `buffer` is on a GPU, waits for the work that the program has queued, on any stream.
void await_gpu(const void *buffer);

// The constructor of a Source or a Sink calls await_gpu(), unless it is passed `awaited`.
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

  // The next bytes to read: at least the rest of the current chunk.
  View next() const;
  void advance(size_t size);

 private:
  void prefetch(size_t position);
};

class Sink : public BufferCursor {
 public:
  Sink(void *data, size_t size, size_t chunk, GpuWork work = GpuWork::pending)
      : BufferCursor(data, size, chunk, work) {}

  // Where to write the next bytes: at least the rest of the current chunk.
  std::span<char> next() const { return current(); }
  // After the buffer's last byte, this waits for all copies to the device.
  void advance(size_t size);

  void write(View bytes);
};

}  // namespace muster::comm
