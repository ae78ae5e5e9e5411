#include "lib/comm/staging.hpp"

#include <algorithm>

namespace muster::comm {

void await_gpu(const void *buffer) {
  if (cuda::Context context = cuda::context_of(buffer)) cuda::await_queued_work(context);
}

BufferCursor::BufferCursor(const void *data, size_t size, size_t chunk, GpuWork work)
    : data_(static_cast<char *>(const_cast<void *>(data))), size_(size), chunk_(chunk) {
  cuda::Context context = size == 0 ? nullptr : cuda::context_of(data);
  if (context == nullptr) return;
  if (work == GpuWork::pending) cuda::await_queued_work(context);
  staging_[0] = std::make_unique<cuda::StagingBuffer>(context, std::min(size, chunk));
  if (size > chunk) staging_[1] = std::make_unique<cuda::StagingBuffer>(context, chunk);
}

size_t BufferCursor::left_in_chunk(size_t position) const {
  return std::min(size_ - position, chunk_ - position % chunk_);
}

std::span<char> BufferCursor::current() const {
  if (!on_device() || done()) return {data_ + position_, size_ - position_};
  return {staging_for(position_).await() + position_ % chunk_, left_in_chunk(position_)};
}

Source::Source(const void *data, size_t size, size_t chunk, GpuWork work)
    : BufferCursor(data, size, chunk, work) {
  if (!on_device()) return;
  prefetch(0);
  prefetch(chunk);
}

void Source::prefetch(size_t position) {
  if (position >= size_) return;
  staging_for(position).start_download(data_ + position, left_in_chunk(position));
}

View Source::next() const {
  const std::span<char> bytes = current();
  return {bytes.data(), bytes.size()};
}

void Source::advance(size_t size) {
  position_ += size;
  if (on_device() && size > 0 && position_ % chunk_ == 0) prefetch(position_ + chunk_);
}

void Sink::advance(size_t size) {
  position_ += size;
  if (!on_device() || size == 0 || (position_ % chunk_ != 0 && !done())) return;
  const size_t start = (position_ - 1) / chunk_ * chunk_;
  staging_for(start).start_upload(data_ + start, position_ - start);
  if (!done()) return;
  for (const auto &staging : staging_) {
    if (staging) staging->await();
  }
}

void Sink::write(View bytes) {
  while (!bytes.empty()) {
    const std::span<char> room = next();
    const size_t size = bytes.copy(room.data(), room.size());
    bytes.remove_prefix(size);
    advance(size);
  }
}

}  // namespace muster::comm
