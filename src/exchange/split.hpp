// Splits a group, like MPI_Comm_split. Each rank contributes its SplitArguments to a round, and
// every node computes the same subgroups from the result.
#pragma once

#include "wire/records.hpp"

namespace muster::exchange {

struct SplitArguments {
  int32_t color = 0;
  int32_t key = 0;
  // The rank's number in the group being split, which breaks ties between keys.
  uint32_t position = 0;
  NodeId node = 0;
  // Unique on the node, and never 0. A subgroup's id is made of its lowest rank and that rank's
  // serial.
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
