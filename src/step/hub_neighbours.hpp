// In a large step, sends each node the addresses that the world's rounds need, so that the first
// of them need not wait for the hub.
#pragma once

#include "step/hub_nodes.hpp"

namespace muster::step {

class NeighbourAnnouncer : NonCopyable {
 public:
  NeighbourAnnouncer(Transport &transport, const NodeTable &nodes, uint32_t fanout);

 private:
  void on_listening(NodeId node);
  void announce_pipeline();

  Transport &transport_;
  const NodeTable &nodes_;
  uint32_t fanout_;
  size_t listening_ = 0;
  Timer timer_;
};

}  // namespace muster::step
