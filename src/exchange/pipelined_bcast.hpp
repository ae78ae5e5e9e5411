// A pipelined broadcast over a double binary tree, for the large results of a round.
//
// In the group's own tree, a parent sends the whole result to each child in turn, and a child
// cannot forward the result before it has received all of it. So a large result is cut into
// segments, which alternate between two binary trees. The second tree is the first reversed, so a
// node that has children in one is a leaf in the other, and no link carries more than one copy.
#pragma once

#include <array>
#include <map>

#include "exchange/messages.hpp"
#include "step/transport.hpp"

namespace muster::exchange {

class PipelinedBcast {
 public:
  PipelinedBcast() = default;
  // `nodes` are the group's nodes. The first is the root, and this node is at `position`.
  PipelinedBcast(std::span<const NodeId> nodes, uint32_t position);

  bool suits(View parts) const;

  // At the root: cuts `parts` into segments and sends them.
  void start(step::Transport &transport, GroupId group, uint64_t round, View parts) const;
  // Forwards a segment to this node's children in the segment's tree.
  void pass_on(step::Transport &transport, const Segment &segment) const;

 private:
  uint32_t node_count_ = 0;
  // This node's children in each of the two trees.
  std::array<std::vector<NodeId>, 2> children_;
};

// Reassembles one result from its segments, which may arrive in any order.
class Reassembly {
 public:
  // Returns the result if this was the last missing segment, and null otherwise.
  SharedBytes add(const Segment &segment);

 private:
  std::map<uint32_t, SharedBytes> by_index_;
  size_t size_ = 0;
};

}  // namespace muster::exchange
