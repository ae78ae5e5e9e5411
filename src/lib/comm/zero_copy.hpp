// Sends memory without copying it: a pipe takes references to its pages, and passes them to a
// socket.
#pragma once

#include "util/fd.hpp"

namespace muster::comm {

class ZeroCopyPipe {
 public:
  // A user's pipes share an allowance, so each of a node's `ranks` takes only its part of that.
  explicit ZeroCopyPipe(uint32_t ranks) : ranks_(ranks) {}

  // As send(2) with MSG_NOSIGNAL, on a socket that does not block. The next call must go on with
  // what this one left unsent. Nothing if these bytes must be sent in the ordinary way.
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
