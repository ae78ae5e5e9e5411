// Accepts connections on the loop.
#pragma once

#include "util/error.hpp"
#include "util/fd.hpp"
#include "io/loop.hpp"

namespace muster::io {

class Listener : Pinned {
 public:
  // `on_starved` is called when the process is out of descriptors or memory. The listener then
  // rests for a moment instead of spinning on the connection that it cannot take.
  Listener(Loop &loop, Fd socket, std::function<void(Fd)> on_connection,
           std::function<void(const Fault &)> on_starved);

 private:
  void accept();

  Loop &loop_;
  Fd socket_;
  std::function<void(Fd)> on_connection_;
  std::function<void(const Fault &)> on_starved_;
  Watch watch_;
  Alarm rest_;
};

}  // namespace muster::io
