// Replaces Vowpal Wabbit's `spanning_tree` daemon, which tells each worker its place in the tree.
//
//     worker: job id, total, node id    three 64-bit numbers, in host order
//     server: accepted, children        32 and 16 bits, in host order
//     worker: its port                  in network order
//     server: its parent's IPv4 address and port, or all ones for the root
//
// A worker's node id is its rank. The path of a worker:
//
// 1. serve() reads the three numbers. greet() checks them, and replies with the number of children
//    that links_of() gives.
// 2. serve() reads the port, and announce() enters a round with the worker's address.
// 3. When the round completes, send_parent_address() sends the last reply.
//
// Because that reply waits for a round, a worker that never connects is reported like any other
// missing rank, and each run of `vw` gets a tree of its own.
#pragma once

#include "core/node.hpp"
#include "io/protocol.hpp"
#include "util/weak_guard.hpp"

namespace muster::vw {

// The state that a node's connections share.
struct Service : NonCopyable {
  // Other nodes reach this node's workers at `host`.
  Service(core::Node &node, std::string host);

  core::Node &node;
  std::string host;
  // The ranks whose workers are connected, and have not been told their parent yet.
  std::set<Rank> present;
};

class SpanningTreeServer : public io::Protocol {
 public:
  static constexpr size_t kLongestRequest = 3 * sizeof(uint64_t);

  SpanningTreeServer(Service &service, io::Client &client) : service_(service), client_(client) {}
  ~SpanningTreeServer() override { leave(); }

  size_t serve(View input) override;

 private:
  enum class Expecting { greeting, port, nothing };

  void greet(uint64_t total, uint64_t id);
  std::string reason_to_refuse(uint64_t total, uint64_t id) const;
  void announce(View port);
  void send_parent_address(View parts);
  void leave();

  Service &service_;
  io::Client &client_;
  Expecting expecting_ = Expecting::greeting;
  std::optional<Rank> rank_;
  std::optional<Rank> parent_;
  WeakGuard guard_;
};

}  // namespace muster::vw
