#include "exchange/pipelined_bcast.hpp"

#include "util/limits.hpp"
#include "util/tree.hpp"

namespace muster::exchange {
namespace {

// At 10 Gb/s a segment takes about as long to send as a message takes to handle.
constexpr size_t kSegmentSize = 32 * limits::kKiB;

// For a smaller result, connecting the extra links would cost more than pipelining saves.
constexpr size_t kLeastSize = 4 * kSegmentSize;

}  // namespace

PipelinedBcast::PipelinedBcast(std::span<const NodeId> nodes, uint32_t position)
    : node_count_(static_cast<uint32_t>(nodes.size())) {
  if (node_count_ >= kSmallestDoubleTree) children_ = double_tree_children(position, node_count_);
  for (std::vector<NodeId> &in_tree : children_) {
    for (NodeId &child : in_tree) child = nodes[child];
  }
}

bool PipelinedBcast::suits(View parts) const {
  return node_count_ >= kSmallestDoubleTree && parts.size() >= kLeastSize;
}

void PipelinedBcast::start(step::Transport &transport, GroupId group, uint64_t round,
                           View parts) const {
  const auto count = static_cast<uint32_t>((parts.size() + kSegmentSize - 1) / kSegmentSize);
  for (uint32_t index = 0; index < count; ++index) {
    const View bytes = parts.substr(index * kSegmentSize, kSegmentSize);
    pass_on(transport, {group, round, index, count, share(Bytes(bytes))});
  }
}

void PipelinedBcast::pass_on(step::Transport &transport, const Segment &segment) const {
  transport.multicast(children_.at(segment.index % 2), segment);
}

SharedBytes Reassembly::add(const Segment &segment) {
  if (by_index_.emplace(segment.index, segment.bytes).second) size_ += segment.bytes->size();
  if (by_index_.size() < segment.count) return nullptr;
  Bytes whole;
  whole.reserve(size_);
  for (; !by_index_.empty(); by_index_.erase(by_index_.begin()))
    whole += *by_index_.begin()->second;
  return share(std::move(whole));
}

}  // namespace muster::exchange
