// Forming subgroups: each rank brings a SplitArguments to a collective, and each reads the same
// answer out of the parts.
#pragma once

#include "wire/records.hpp"

namespace muster::exchange {

struct SplitArguments {
  int32_t color = 0;
  int32_t key = 0;
  // The rank's number in the group being split, which breaks ties between keys.
  uint32_t position = 0;
  NodeId node = 0;
  // Never repeated on a node, nor 0. With a rank, it makes a group's id.
  uint32_t serial = 0;

  static auto fields(auto &m) { return std::tie(m.color, m.key, m.position, m.node, m.serial); }
};

struct Subgroup {
  GroupId id = kWorld;
  std::vector<Rank> members;  // in the subgroup's own order
  std::vector<NodeId> nodes;  // ascending
};

Subgroup subgroup_of(int32_t color, View parts);

}  // namespace muster::exchange
