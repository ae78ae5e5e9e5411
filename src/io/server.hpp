// A loopback port at which the agent speaks a foreign protocol. Those have no authentication, so
// only a connection that the kernel says is the job's user's gets in.
#pragma once

#include <list>

#include "io/caller.hpp"
#include "io/listener.hpp"
#include "io/protocol.hpp"

namespace muster::agent {

class Door : NonCopyable {
 public:
  using MakeDialect = std::function<std::unique_ptr<dialect::Protocol>(dialect::Caller &)>;

  Door(io::Loop &loop, size_t longest_request, MakeDialect make_dialect);
  ~Door();

  uint16_t port() const { return port_; }

  // Serves all that has arrived, now.
  void catch_up();

 private:
  class Visit;

  void accept(Fd socket);

  io::Loop &loop_;
  size_t longest_request_;
  MakeDialect make_dialect_;
  uint16_t port_ = 0;
  std::optional<io::Listener> listener_;
  std::list<std::unique_ptr<Visit>> visits_;
};

}  // namespace muster::agent
