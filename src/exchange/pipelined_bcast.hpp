// A pipelined broadcast over a double binary tree, for the large results of a round.
//
// In the group's own tree, a parent sends the whole result to each child in turn, and a child
// cannot forward the result before it has received all of it. So a large result is cut into
// segments, which alternate between two binary trees. The second tree is the first reversed, so a
// node that has children in one is a leaf in the other, and no link carries more than one copy.
#pragma once

#include <array>

#include "exchange/messages.hpp"
#include "step/transport.hpp"
#include "util/limits.hpp"

namespace muster::exchange {

// At 10 Gb/s a segment takes about as long to send as its three messages take to handle.
inline constexpr size_t kSegmentSize = 64 * limits::kKiB;

// For a smaller result, connecting the extra links would cost more than pipelining saves.
inline constexpr size_t kLeastPipelined = 2 * kSegmentSize;

class PipelinedBcast {
 public:
  PipelinedBcast() = default;
  // `nodes` are the group's nodes. The first is the root, and this node is at `position`. With few
  // nodes, segments go to `children`, which are this node's in the group's own tree.
  PipelinedBcast(std::span<const NodeId> nodes, uint32_t position,
                 const std::vector<NodeId> &children);

  // Forwards a segment to this node's children in the segment's tree.
  void pass_on(step::Transport &transport, const Segment &segment) const;

 private:
  // This node's children in each of the two trees.
  std::array<std::vector<NodeId>, 2> children_;
};

}  // namespace muster::exchange
