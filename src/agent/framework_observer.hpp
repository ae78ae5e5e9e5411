// Follows PyTorch and JAX ranks, which never talk to muster. Each holds a connection to the port
// that muster reserved for rank 0's server, and the kernel tells whose that is. A task that never
// connects there is left alone. The path of a rank:
//
// 1. observe() finds a new connection, and adopt() the process that has it open, and so the rank.
// 2. The RankTable counts that process as a program, and watches for its end.
// 3. A later observe() finds the connection closed, and the kernel says since when.
#pragma once

#include <set>

#include "agent/jax_exits.hpp"
#include "agent/refused_ranks.hpp"
#include "core/node.hpp"
#include "host/connections.hpp"
#include "io/loop.hpp"

namespace muster::agent {

class FrameworkObserver : NonCopyable {
 public:
  FrameworkObserver(io::Loop &loop, core::Node &node, stacks::Sampler &sampler);

  void add_server(const Framework &framework, Address address);

  // Call before core::Node::exited().
  void exited(Rank rank, std::optional<int> status);

 private:
  struct Known {
    // Null for a connection that no rank has been seen to own.
    std::shared_ptr<health::RankTable::Program> program{};
    std::optional<Rank> rank{};
    uint32_t inode = 0;
    Time seen_at{};
    // For a connection that was already closed when it was first seen.
    std::optional<Time> closed_at{};
    // The start of the current measurement of its traffic, and the result of the last.
    Time counted_at{};
    uint32_t packets_sent = 0;
    bool is_busy = false;
  };

  struct Server {
    const Framework &framework;
    Address address;
    // By the client's port.
    std::map<uint16_t, Known> connections{};
    health::WaitHandle start_up{};
    // Of all connections so far.
    std::set<uint16_t> seen_ports{};
    // Made at the first observation, so that a shorter step is spared them.
    std::unique_ptr<RefusedRanks> refused{};
    std::unique_ptr<host::ClosedSockets> closed_sockets{};
    std::unique_ptr<io::Watch> watch{};
  };

  bool has_connections() const;
  bool needs_observing() const;
  void schedule();
  void observe();
  void observe(Server &server, const std::vector<host::TcpConnection> &connections);
  void follow_closed_sockets(Server &server);
  void read_closed_sockets(Server &server);
  void adopt(const Framework &framework, Known &known,
             std::map<Rank, std::map<uint32_t, pid_t>> &sockets);
  void adopt_closed(Server &server, std::optional<Rank> exiting = std::nullopt);
  void report_start_up(Server &server);

  io::Loop &loop_;
  core::Node &node_;
  stacks::Sampler &sampler_;
  std::vector<Server> servers_;
  JaxExits jax_exits_;
  Time started_at_ = Clock::now();
  Time changed_at_ = started_at_;
  Time observed_at_ = started_at_;
  bool is_observing_ = false;
  Timer timer_;
};

}  // namespace muster::agent
