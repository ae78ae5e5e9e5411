// The libmuster and PMI connections of the node's ranks. A connection either opens with a Hello
// that gives its rank and purpose, or arrives on the rank's own PMI_PORT.
#pragma once

#include <map>

#include "io/server.hpp"
#include "wire/local.hpp"

namespace muster::agent {

class Sessions : NonCopyable {
 public:
  struct Admission {
    // The body of the reply to the Hello, which follows the error code.
    Bytes answer;
    std::unique_ptr<io::Protocol> protocol;
  };

  struct Events {
    // Throws to refuse the client.
    std::function<Admission(const wire::local::Hello &, io::Connection &)> admit;
    // Only for a connection that was admitted.
    std::function<void(Rank, io::Connection &)> on_closed;
  };

  // Clients wait in the listener's queue until start_accepting().
  Sessions(io::Loop &loop, Fd listener, Events events);

  void start_accepting();
  uint16_t open_pmi_port(Rank rank);

  size_t count(Rank rank) { return by_rank_[rank].size(); }
  bool has_native(Rank rank);
  bool empty() const;

  // serve_pending() serves the requests that the rank has sent so far.
  enum class Which { all, native };
  void serve_pending(Rank rank, Which which);

 private:
  class Session;

  io::Loop &loop_;
  Events events_;
  std::map<Rank, std::vector<Session *>> by_rank_;
  Fd listener_;
  std::optional<io::Server> server_;
  std::list<io::Server> pmi_ports_;
};

}  // namespace muster::agent
