#include "wire/frame.hpp"

#include "util/limits.hpp"
#include "util/socket.hpp"

namespace muster::wire {
namespace {

size_t body_size(View input, size_t longest) {
  const size_t size = Reader(input).number<uint32_t>();
  if (size > longest) {
    fail(MUSTER_ERR_LIMIT, "a message of {} bytes is over the limit of {}", size, longest);
  }
  return size;
}

}  // namespace

std::optional<View> peek_frame(View input, size_t longest) {
  if (input.size() < kFrameHeader) return std::nullopt;
  const size_t size = body_size(input, longest);
  if (input.size() - kFrameHeader < size) return std::nullopt;
  return input.substr(kFrameHeader, size);
}

std::optional<Bytes> receive_frame(int socket, Fd *attached, MoreFrames more_frames) {
  // Most frames fit here.
  std::array<char, 2048> buffer;
  const auto start =
      std::span(buffer).first(more_frames == MoreFrames::none ? buffer.size() : kFrameHeader);
  size_t have = 0;
  while (have < kFrameHeader) {
    const ssize_t got = receive_some(socket, start.subspan(have), attached);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) return std::nullopt;
    have += static_cast<size_t>(got);
  }
  const View first(start.data(), have);
  const size_t size = body_size(first, limits::kMessage);
  Bytes body(first.substr(kFrameHeader));
  const size_t arrived = body.size();
  if (arrived > size) fail(MUSTER_ERR_PROTOCOL, "a message arrived that nothing had asked for");
  body.resize(size);
  if (!receive_all(socket, std::span(body).subspan(arrived))) return std::nullopt;
  return body;
}

}  // namespace muster::wire
