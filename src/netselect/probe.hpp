// Checks that an address leads to the master (rank 0's node), and that the return path works too.
//
// The responder reads nothing and keeps no state, so no client can stall it. It sends each client a
// MAC, keyed by the step's secret, of the two addresses of the connection as the responder sees
// them. So a probe fails if it reaches another host with the same address, or passes through NAT.
#pragma once

#include "io/listener.hpp"
#include "util/tcp.hpp"

namespace muster::netselect {

class ProbeResponder : NonCopyable {
 public:
  // Listens on every address.
  ProbeResponder(io::Loop &loop, View secret, PortRange ports);

  uint16_t port() const { return port_; }

 private:
  ProbeResponder(io::Loop &loop, View secret, Fd listener);

  uint16_t port_;
  io::Listener listener_;
};

class Probe : NonCopyable {
 public:
  enum class State { under_way, reached, missed };

  // Calls `on_end` once, and never before the constructor returns.
  Probe(io::Loop &loop, View secret, const std::string &source, const Address &probe_port,
        std::function<void()> on_end);

  State state() const { return state_; }

 private:
  void await_mac();
  void read_mac();
  void end(State state);

  io::Loop &loop_;
  Bytes unread_;
  std::function<void()> on_end_;
  State state_ = State::under_way;
  Fd socket_;
  std::optional<io::Watch> watch_;
  Timer deadline_;
};

}  // namespace muster::netselect
