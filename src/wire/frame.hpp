// Frames on a local stream: a 32-bit length, then that many bytes.
#pragma once

#include "util/fd.hpp"
#include "wire/codec.hpp"

namespace muster::wire {

inline constexpr size_t kFrameHeader = sizeof(uint32_t);

// A frame that holds `value`, and will hold `following` more bytes that the caller sends after it.
template <class T>
Bytes frame(const T &value, size_t following = 0) {
  Bytes bytes(kFrameHeader, '\0');
  append(bytes, value);
  const auto size = little_endian(static_cast<uint32_t>(bytes.size() - kFrameHeader + following));
  bytes.replace(0, kFrameHeader, bytes_of(size));
  return bytes;
}

// The body of the frame that `input` starts with, or nothing if the frame is incomplete. Throws if
// the body would be longer than `longest`.
std::optional<View> peek_frame(View input, size_t longest);

// `none` promises that the peer sends no further frame until this end sends again. The header and
// the body can then be read with one system call.
enum class MoreFrames { possible, none };

// Blocks for the next frame. Returns nothing if the peer has closed.
std::optional<Bytes> receive_frame(int socket, Fd *attached = nullptr,
                                   MoreFrames more_frames = MoreFrames::possible);

}  // namespace muster::wire
