// The map of ranks to nodes, for the whole step. A node fetches it only when a client needs it.
#pragma once

#include "wire/records.hpp"

namespace muster::step {

class Layout {
 public:
  // Throws unless the roster has each of the ranks 0 to `size` - 1 exactly once.
  Layout(wire::Roster roster, uint32_t size);

  const wire::Roster &roster() const { return roster_; }
  uint32_t size() const { return static_cast<uint32_t>(node_of_.size()); }
  NodeId node_of(Rank rank) const { return node_of_.at(rank); }

  // The nodes that have any of `ranks`, sorted and without duplicates.
  std::vector<NodeId> nodes_of(const RankSet &ranks) const;

  // The number of the node's heterogeneous component, which MPI calls the application number.
  uint32_t component_of(NodeId node) const;

 private:
  wire::Roster roster_;
  std::vector<NodeId> node_of_;
  std::vector<Rank> component_starts_;
};

// Sorts, and removes duplicates.
void sort_unique(std::vector<uint32_t> &values);

}  // namespace muster::step
