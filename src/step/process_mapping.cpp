#include "step/process_mapping.hpp"

namespace muster::step {

// The blocks cover every rank. MPICH would repeat a shorter list, but Intel MPI does not.
std::optional<std::string> process_mapping(const Layout &layout, size_t longest) {
  const auto run_at = [&](Rank start) {
    Rank end = start;
    while (end < layout.size() && layout.node_of(end) == layout.node_of(start)) ++end;
    return end - start;
  };
  std::string text = "(vector";
  for (Rank rank = 0; rank < layout.size() && text.size() < longest;) {
    const NodeId first = layout.node_of(rank);
    const uint32_t each = run_at(rank);
    uint32_t nodes = 0;
    while (rank < layout.size() && layout.node_of(rank) == first + nodes && run_at(rank) == each) {
      rank += each;
      ++nodes;
    }
    text += str_format(",({},{},{})", first, nodes, each);
  }
  text += ')';
  if (text.size() > longest) return std::nullopt;
  return text;
}

}  // namespace muster::step
