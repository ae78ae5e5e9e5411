#include "step/layout.hpp"

namespace muster::step {

void sort_unique(std::vector<uint32_t> &values) {
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

Layout::Layout(wire::Roster roster, uint32_t size)
    : roster_(std::move(roster)), node_of_(size, kHub) {
  for (NodeId node = 0; node < roster_.size(); ++node) {
    component_starts_.push_back(roster_[node].component_start);
    for (const Rank rank : roster_[node].ranks.list()) {
      if (rank >= size || node_of_[rank] != kHub) {
        fail(MUSTER_ERR_PROTOCOL, "{} claims rank {}, which is taken or beyond the step's {}",
             printable(roster_[node].host), rank, size);
      }
      node_of_[rank] = node;
    }
  }
  if (const auto gap = std::find(node_of_.begin(), node_of_.end(), kHub); gap != node_of_.end()) {
    fail(MUSTER_ERR_PROTOCOL, "no node claims rank {}", gap - node_of_.begin());
  }
  sort_unique(component_starts_);
}

std::vector<NodeId> Layout::nodes_of(const RankSet &ranks) const {
  std::vector<NodeId> nodes;
  for (const Rank rank : ranks.list()) nodes.push_back(node_of(rank));
  sort_unique(nodes);
  return nodes;
}

uint32_t Layout::component_of(NodeId node) const {
  const auto start = std::lower_bound(component_starts_.begin(), component_starts_.end(),
                                      roster_.at(node).component_start);
  return static_cast<uint32_t>(start - component_starts_.begin());
}

}  // namespace muster::step
