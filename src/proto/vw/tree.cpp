#include "proto/vw/tree.hpp"

#include "util/tree.hpp"

namespace muster::vw {
namespace {

constexpr uint32_t kFanout = 2;

// A node's heap holds its workers, and after them the first worker of each child node.
Tree heap_of(NodeId node, const step::Layout &layout, const Tree &nodes) {
  const auto [begin, end] = nodes.children(node);
  return {static_cast<uint32_t>(layout.roster()[node].ranks.size()) + (end - begin), kFanout};
}

}  // namespace

TreeLinks links_of(Rank rank, const step::Layout &layout) {
  const wire::Roster &roster = layout.roster();
  const Tree nodes{static_cast<uint32_t>(roster.size()), kFanout};
  NodeId node = layout.node_of(rank);
  auto position = static_cast<uint32_t>(roster[node].ranks.within(RankSet::below(rank)).size());
  const auto [begin, end] = heap_of(node, layout, nodes).children(position);
  TreeLinks links{std::nullopt, static_cast<uint16_t>(end - begin)};

  if (const auto above = nodes.parent(node); above && position == 0) {
    position = roster[*above].ranks.size() + (node - nodes.children(*above).begin);
    node = *above;
  }
  if (const auto parent = heap_of(node, layout, nodes).parent(position)) {
    links.parent = roster[node].ranks.list()[*parent];
  }
  return links;
}

}  // namespace muster::vw
