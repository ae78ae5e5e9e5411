// Sends memory without copying it: vmsplice() puts references to the pages in a pipe, and splice()
// passes them on to a socket.
#pragma once

#include "util/fd.hpp"

namespace muster::comm {

class ZeroCopyPipe {
 public:
  // The kernel limits the total size of a user's pipes, so each of a node's `ranks` takes only its
  // share.
  explicit ZeroCopyPipe(uint32_t ranks) : ranks_(ranks) {}

  // As send(2) with MSG_NOSIGNAL, on a non-blocking socket. The next call must start with the bytes
  // that this call left unsent. Returns nullopt if the caller must use an ordinary send.
  std::optional<ssize_t> send(int socket, View bytes);

 private:
  bool open();
  std::nullopt_t disable();

  uint32_t ranks_;
  Fd read_end_;
  Fd write_end_;
  size_t in_pipe_ = 0;
  bool enabled_ = true;
};

}  // namespace muster::comm
