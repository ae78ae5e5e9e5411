// Accepts connections on the loop.
#pragma once

#include "io/loop.hpp"
#include "util/error.hpp"
#include "util/fd.hpp"

namespace muster::io {

class Listener : NonCopyable {
 public:
  // `on_accept_error` is called when the process is out of descriptors or memory. The listener then
  // pauses briefly, instead of spinning on the connection that it cannot accept.
  Listener(Loop &loop, Fd socket, std::function<void(Fd)> on_connection,
           std::function<void(const Error &)> on_accept_error);

 private:
  void accept();

  Loop &loop_;
  Fd socket_;
  std::function<void(Fd)> on_connection_;
  std::function<void(const Error &)> on_accept_error_;
  Watch watch_;
  Timer retry_timer_;
};

}  // namespace muster::io
