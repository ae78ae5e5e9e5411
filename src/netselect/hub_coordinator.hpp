// The hub's side of finding a network that all nodes share.
//
// Rank 0's node, the anchor, offers its addresses, and the other nodes try them. The first round
// has only the best one and those that NCCL and Gloo would choose, so a healthy cluster never waits
// for a dead end. The rest are tried only if some node misses the best.
#pragma once

#include <set>

#include "step/hub_nodes.hpp"

namespace muster::core {

class Coordinator : NonCopyable {
 public:
  using Say = std::function<void(const std::string &)>;

  Coordinator(Transport &transport, const NodeTable &nodes, Say print_message)
      : transport_(transport), nodes_(nodes), print_message_(std::move(print_message)) {}

  void joined(NodeId node);
  void departed(NodeId node);
  void receive(NodeId from, const wire::step::Candidates &candidates);
  void receive(NodeId from, const wire::step::ProbeResult &missed);

 private:
  void probe_all(const std::vector<std::string> &hosts);
  void advance();
  std::string safest_host() const;
  void select(const std::string &host);
  void announce(const wire::step::Selection &selection);

  Transport &transport_;
  const NodeTable &nodes_;
  Say print_message_;
  std::set<NodeId> members_;
  NodeId master_ = 0;
  std::optional<wire::step::Candidates> candidates_;
  std::vector<std::string> tried_;
  std::set<NodeId> awaited_;
  // By the first node to say so.
  std::map<std::string, NodeId> missed_;
  Timer deadline_;
  std::optional<wire::step::Selection> selection_;
};

// The outcome when the anchor's address is to be `host`.
wire::step::Selection selection_of(const std::string &host, std::vector<std::string> common,
                                   NodeId master, const wire::step::Candidates &candidates);

}  // namespace muster::core
