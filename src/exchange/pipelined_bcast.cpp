#include "exchange/pipelined_bcast.hpp"

#include "util/tree.hpp"

namespace muster::exchange {

PipelinedBcast::PipelinedBcast(std::span<const NodeId> nodes, uint32_t position,
                               const std::vector<NodeId> &children)
    : children_{children, children} {
  if (nodes.size() < kSmallestDoubleTree) return;
  children_ = double_tree_children(position, static_cast<uint32_t>(nodes.size()));
  for (std::vector<NodeId> &in_tree : children_) {
    for (NodeId &child : in_tree) child = nodes[child];
  }
}

void PipelinedBcast::pass_on(step::Transport &transport, const Segment &segment) const {
  transport.multicast(children_.at(segment.takes_second_tree ? 1 : 0), segment);
}

}  // namespace muster::exchange
