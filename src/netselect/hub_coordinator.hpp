// The hub's side of finding a network that all nodes share.
//
// The master, which is rank 0's node, lists its addresses, and the other nodes probe them. The
// first pass probes only the best address and those that NCCL and Gloo would choose, so a healthy
// cluster never waits for an unreachable address to time out. The other addresses are probed only
// if some node cannot reach the best one.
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
  void receive(NodeId from, const ProbeResult &result);
  void probe_all(const std::vector<std::string> &hosts);
  void advance();
  std::string fallback_host() const;
  void select(const std::string &host);
  void announce(const Selection &selection);

  step::Transport &transport_;
  const step::NodeTable &nodes_;
  step::Launcher &launcher_;
  std::set<NodeId> members_;
  NodeId master_ = 0;
  std::optional<Candidates> candidates_;
  std::vector<std::string> probed_;
  std::set<NodeId> awaited_;
  // Each unreachable address, and the first node that reported it.
  std::map<std::string, NodeId> unreachable_;
  Timer deadline_;
  std::optional<Selection> selection_;
};

// Builds the Selection in which the master's address is `host`.
Selection selection_of(const std::string &host, std::vector<std::string> common, NodeId master,
                       const Candidates &candidates);

}  // namespace muster::netselect
