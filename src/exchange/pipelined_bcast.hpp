// A pipelined broadcast over a double binary tree, for the large results of a round.
//
// In the group's own tree, a parent sends the whole result to each child in turn, and a child
// cannot forward the result before it has received all of it. So a large result is cut into
// segments, which alternate between two binary trees. The second tree is the first reversed, so a
// node that has children in one is a leaf in the other, and no link carries more than one copy.
#pragma once

#include <array>
#include <set>

#include "exchange/messages.hpp"
#include "exchange/runs.hpp"
#include "step/transport.hpp"
#include "util/limits.hpp"

namespace muster::exchange {

// At 10 Gb/s a segment takes about as long to send as its three messages take to handle.
inline constexpr size_t kSegmentSize = 64 * limits::kKiB;

// For a smaller result, connecting the extra links would cost more than pipelining saves.
inline constexpr size_t kLeastPipelined = 2 * kSegmentSize;

// Cuts the parts that node `origin` holds into the round's segments.
void cut_into_segments(const Runs &parts, NodeId origin, const Collect &round,
                       const std::function<void(const Segment &)> &visit);
// How many of `size` such bytes take the second tree.
uint64_t bytes_for_second_tree(uint64_t size, NodeId origin);

// A node's neighbours in the two trees.
class PipelinedBcast {
 public:
  PipelinedBcast() = default;
  // `nodes` are the group's nodes. The first is the root, and this node is at `position`. With few
  // nodes, segments follow the group's own tree, in which this node has `parent` and `children`.
  PipelinedBcast(std::span<const NodeId> nodes, uint32_t position, std::optional<NodeId> parent,
                 const std::vector<NodeId> &children);

  // Forwards a segment to this node's children in the segment's tree.
  void pass_on(step::Transport &transport, const Segment &segment) const;

  // One for each tree, or none at the root.
  const std::vector<NodeId> &parents() const { return parents_; }

 private:
  std::vector<NodeId> parents_;
  std::array<std::vector<NodeId>, 2> children_;
};

// What a node has of a pipelined round's result.
struct PipelinedResult {
  Collect round;
  // The children, in the group's own tree, that may still expect a Broadcast. This node does not
  // finish before they know better: if it were then lost, they would report that they need it.
  std::vector<NodeId> uninformed_children;
  Runs segments{};
  uint64_t from_second_tree = 0;

  void add(const Segment &segment);
  bool is_complete(const std::set<NodeId> &gone) const;
  // Whether segments are missing that could only come from a parent that is gone.
  bool is_cut_off(const PipelinedBcast &pipeline, const std::set<NodeId> &gone) const;
};

}  // namespace muster::exchange
