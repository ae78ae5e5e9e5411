// PMI_process_mapping, from which MPICH and its relatives learn which ranks share a node.
#pragma once

#include "step/layout.hpp"

namespace muster::step {

// "(vector,(first node,nodes,ranks on each),...)". Nothing if that is longer than `longest`: the
// libraries cope with no mapping, but not with part of one.
std::optional<std::string> process_mapping(const Layout &layout, size_t longest);

}  // namespace muster::step
