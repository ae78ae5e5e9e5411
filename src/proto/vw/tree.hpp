// The tree along which Vowpal Wabbit's workers add up their weights. It must be binary.
//
// Each node's workers form a binary tree in heap order, and so do the nodes. So the model crosses
// the network only once for each node, whatever the order of the ranks.
#pragma once

#include "step/layout.hpp"

namespace muster::vw {

struct TreeLinks {
  std::optional<Rank> parent;
  uint16_t children = 0;
};

TreeLinks links_of(Rank rank, const step::Layout &layout);

}  // namespace muster::vw
