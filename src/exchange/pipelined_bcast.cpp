#include "exchange/pipelined_bcast.hpp"

#include "util/tree.hpp"

namespace muster::exchange {
namespace {

// So that nodes with an odd number of segments do not all load the same tree.
bool starts_with_second_tree(NodeId origin) { return origin % 2 == 1; }

}  // namespace

void cut_into_segments(const Runs &parts, NodeId origin, const Collect &round,
                       const std::function<void(const Segment &)> &visit) {
  bool takes_second_tree = starts_with_second_tree(origin);
  parts.cut(kSegmentSize, [&](Bytes runs) {
    visit({round, takes_second_tree, share(std::move(runs))});
    takes_second_tree = !takes_second_tree;
  });
}

uint64_t bytes_for_second_tree(uint64_t size, NodeId origin) {
  constexpr uint64_t kPair = 2 * kSegmentSize;
  const uint64_t for_starting_tree =
      size / kPair * kSegmentSize + std::min<uint64_t>(size % kPair, kSegmentSize);
  return starts_with_second_tree(origin) ? for_starting_tree : size - for_starting_tree;
}

PipelinedBcast::PipelinedBcast(std::span<const NodeId> nodes, uint32_t position,
                               std::optional<NodeId> parent, const std::vector<NodeId> &children)
    : children_{children, children} {
  if (parent) parents_ = {*parent, *parent};
  const auto size = static_cast<uint32_t>(nodes.size());
  if (size < kSmallestDoubleTree) return;
  if (parent) {
    const auto [first, second] = double_tree_parents(position, size);
    parents_ = {nodes[first], nodes[second]};
  }
  children_ = double_tree_children(position, size);
  for (std::vector<NodeId> &in_tree : children_) {
    for (NodeId &child : in_tree) child = nodes[child];
  }
}

void PipelinedBcast::pass_on(step::Transport &transport, const Segment &segment) const {
  transport.multicast(children_.at(segment.takes_second_tree ? 1 : 0), segment);
}

void PipelinedResult::add(const Segment &segment) {
  const size_t before = segments.size();
  segments.add_runs(segment.runs);
  if (segment.takes_second_tree) from_second_tree += segments.size() - before;
}

bool PipelinedResult::is_complete(const std::set<NodeId> &gone) const {
  return segments.size() == round.total &&
         std::all_of(uninformed_children.begin(), uninformed_children.end(),
                     [&](NodeId child) { return gone.contains(child); });
}

bool PipelinedResult::is_cut_off(const PipelinedBcast &pipeline,
                                 const std::set<NodeId> &gone) const {
  const uint64_t missing = round.total - segments.size();
  const uint64_t missing_in_second = round.total_in_second_tree - from_second_tree;
  return (missing > missing_in_second && gone.contains(pipeline.parents().at(0))) ||
         (missing_in_second > 0 && gone.contains(pipeline.parents().at(1)));
}

}  // namespace muster::exchange
