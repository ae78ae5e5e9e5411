// How a large result gets from a group's root to its other nodes.
//
// Down the group's own tree, a parent sends the whole result to each child in turn, and no child
// can start on its own children before it has it all. So a large result is cut into slices, which
// flow down two binary trees by turns. The second is the first reversed, so a node that has
// children in one has none in the other, and no link carries more than one copy.
#pragma once

#include <array>
#include <map>

#include "exchange/messages.hpp"
#include "step/transport.hpp"

namespace muster::exchange {

class PipelinedBcast {
 public:
  PipelinedBcast() = default;
  // `nodes` are the group's, of which the first is the root and this one is at `position`.
  PipelinedBcast(std::span<const NodeId> nodes, uint32_t position);

  bool suits(View parts) const;

  // At the root.
  void start(step::Transport &transport, GroupId group, uint64_t round, View parts) const;
  // At any other node.
  void pass_on(step::Transport &transport, const Segment &segment) const;

 private:
  uint32_t node_count_ = 0;
  // In each of the two trees.
  std::array<std::vector<NodeId>, 2> children_;
};

// One result's slices, as they come in.
class Reassembly {
 public:
  // The result, once this slice has made it whole.
  SharedBytes add(const Segment &segment);

 private:
  std::map<uint32_t, SharedBytes> by_index_;
  size_t size_ = 0;
};

}  // namespace muster::exchange
