// The local socket that `muster status` connects to. wire/status.hpp has the protocol.
#pragma once

#include "io/server.hpp"

namespace muster::health {

class StatusServer : NonCopyable {
 public:
  // Sends the client an encoded status::Step. It may be called at any later time, even after the
  // client has gone.
  using Reply = std::function<void(const Error &, View status)>;

  StatusServer(io::Loop &loop, View step, std::function<void(const Reply &)> on_request);

 private:
  io::Server server_;
};

}  // namespace muster::health
