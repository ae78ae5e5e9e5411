// PMI_process_mapping, from which MPICH and its relatives learn which ranks share a node.
#pragma once

#include "step/layout.hpp"

namespace muster::step {

// "(vector,(first node,nodes,ranks on each),...)". Returns nothing if the text is longer than
// `longest`: MPI libraries cope with a missing mapping, but not with a truncated one.
std::optional<std::string> process_mapping(const Layout &layout, size_t longest);

}  // namespace muster::step
