// Collects the stacks of all ranks. The path of `muster stacks`:
//
// 1. The command asks at a status socket. An agent passes the request on to the hub.
// 2. Collector::take() sends Take to every agent.
// 3. Each agent's Sampler runs muster-stacks, merges its ranks' equal stacks, and sends Taken.
// 4. The Collector merges those as they come. It does not use the agents' tree, in which one stuck
//    node would hide others.
#pragma once

#include <deque>
#include <set>

#include "stacks/messages.hpp"
#include "step/hub_nodes.hpp"

namespace muster::stacks {

class Collector : NonCopyable {
 public:
  using Done = std::function<void(const std::vector<wire::stacks::Group> &)>;

  Collector(step::Transport &transport, step::NodeTable &nodes);

  // Requests are served one at a time. `done` is never called before this returns.
  void take(wire::stacks::Depth depth, Done done);

 private:
  void begin();
  void answered(NodeId node);
  void finish();

  step::Transport &transport_;
  const step::NodeTable &nodes_;
  std::deque<std::pair<wire::stacks::Depth, Done>> requests_;
  uint64_t serial_ = 0;
  std::set<NodeId> awaited_;
  wire::stacks::Merger merger_;
  Timer deadline_;
};

}  // namespace muster::stacks
