#include "exchange/pipelined_bcast.hpp"

#include "util/limits.hpp"
#include "util/tree.hpp"

namespace muster::core {
namespace {

// At 10 Gb/s a slice takes about as long to send as a message takes to handle.
constexpr size_t kSegmentSize = 32 * limits::kKiB;

// Below these, the links that a cascade must dial would cost more than it saves.
constexpr size_t kLeastSize = 4 * kSegmentSize;
constexpr size_t kFewestNodes = 5;

}  // namespace

PipelinedBcast::Children PipelinedBcast::children_of(uint32_t position, size_t node_count) {
  Children children;
  if (node_count < kFewestNodes) return children;
  // Over all nodes but the root, which feeds the top of each tree.
  const Tree tree{static_cast<uint32_t>(node_count - 1), 2};
  if (position == 0) return {{{1}, {tree.size}}};
  for (const bool reversed : {false, true}) {
    const auto place = [&](uint32_t index) { return reversed ? tree.size - 1 - index : index; };
    const auto [begin, end] = tree.children(place(position - 1));
    for (uint32_t child = begin; child < end; ++child) {
      children.at(reversed ? 1 : 0).push_back(place(child) + 1);
    }
  }
  return children;
}

PipelinedBcast::PipelinedBcast(std::span<const NodeId> nodes, uint32_t position)
    : node_count_(nodes.size()), children_(children_of(position, nodes.size())) {
  for (std::vector<NodeId> &in_tree : children_) {
    for (NodeId &child : in_tree) child = nodes[child];
  }
}

bool PipelinedBcast::suits(View parts) const {
  return node_count_ >= kFewestNodes && parts.size() >= kLeastSize;
}

void PipelinedBcast::start(Transport &transport, GroupId group, uint64_t round, View parts) const {
  const auto count = static_cast<uint32_t>((parts.size() + kSegmentSize - 1) / kSegmentSize);
  for (uint32_t index = 0; index < count; ++index) {
    const View bytes = parts.substr(index * kSegmentSize, kSegmentSize);
    pass_on(transport, {group, round, index, count, share(Bytes(bytes))});
  }
}

void PipelinedBcast::pass_on(Transport &transport, const wire::step::Segment &segment) const {
  transport.multicast(children_.at(segment.index % 2), segment);
}

SharedBytes Reassembly::add(const wire::step::Segment &segment) {
  if (by_index_.emplace(segment.index, segment.bytes).second) size_ += segment.bytes->size();
  if (by_index_.size() < segment.count) return nullptr;
  Bytes whole;
  whole.reserve(size_);
  for (; !by_index_.empty(); by_index_.erase(by_index_.begin()))
    whole += *by_index_.begin()->second;
  return share(std::move(whole));
}

}  // namespace muster::core
