// The local socket that `muster status` and `muster stacks` connect to. wire/status.hpp has the
// protocol.
#pragma once

#include "io/server.hpp"
#include "wire/status.hpp"

namespace muster::health {

class StatusServer : NonCopyable {
 public:
  // Sends the client an encoded answer. It may be called at any later time, even after the
  // client has gone.
  using Reply = std::function<void(const Error &, View status)>;

  using OnRequest = std::function<void(const wire::status::Request &, const Reply &)>;

  StatusServer(io::Loop &loop, View step, OnRequest on_request);

 private:
  io::Server server_;
};

}  // namespace muster::health
