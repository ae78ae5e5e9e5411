// The hub's side of finding a network that all nodes share.
//
// Rank 0's node, the anchor, offers its addresses, and the other nodes try them. The first round
// has only the best one and those that NCCL and Gloo would choose, so a healthy cluster never waits
// for a dead end. The rest are tried only if some node misses the best.
#pragma once

#include <set>

#include "netselect/messages.hpp"
#include "step/hub_nodes.hpp"
#include "step/launcher.hpp"

namespace muster::netselect {

class Coordinator : NonCopyable {
 public:
  Coordinator(step::Transport &transport, step::NodeTable &nodes, step::Launcher &launcher);

 private:
  void joined(NodeId node);
  void departed(NodeId node);
  void receive(NodeId from, const Candidates &candidates);
  void receive(NodeId from, const ProbeResult &missed);
  void probe_all(const std::vector<std::string> &hosts);
  void advance();
  std::string safest_host() const;
  void select(const std::string &host);
  void announce(const Selection &selection);

  step::Transport &transport_;
  const step::NodeTable &nodes_;
  step::Launcher &launcher_;
  std::set<NodeId> members_;
  NodeId master_ = 0;
  std::optional<Candidates> candidates_;
  std::vector<std::string> tried_;
  std::set<NodeId> awaited_;
  // By the first node to say so.
  std::map<std::string, NodeId> missed_;
  Timer deadline_;
  std::optional<Selection> selection_;
};

// The outcome when the anchor's address is to be `host`.
Selection selection_of(const std::string &host, std::vector<std::string> common, NodeId master,
                       const Candidates &candidates);

}  // namespace muster::netselect
