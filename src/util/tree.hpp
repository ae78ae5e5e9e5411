// A k-ary tree over positions 0, 1, 2...: 0 is the root, and p's children start at p * k + 1.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

namespace muster {

struct Tree {
  // The positions from `begin` up to, but not including, `end`.
  struct Range {
    uint32_t begin;
    uint32_t end;
  };

  uint32_t size;
  uint32_t fanout;

  std::optional<uint32_t> parent(uint32_t position) const {
    if (position == 0) return std::nullopt;
    return (position - 1) / fanout;
  }

  Range children(uint32_t position) const {
    const uint64_t first = uint64_t{position} * fanout + 1;
    return {static_cast<uint32_t>(std::min<uint64_t>(first, size)),
            static_cast<uint32_t>(std::min<uint64_t>(first + fanout, size))};
  }
};

// The children of `position` in each of two binary trees over `size` positions. Position 0 is the
// parent of both trees' roots. The second tree is the first reversed, so no other position has
// children in both.
inline std::array<std::vector<uint32_t>, 2> double_tree_children(uint32_t position, uint32_t size) {
  const Tree tree{size - 1, 2};
  if (position == 0) return {{{1}, {tree.size}}};
  std::array<std::vector<uint32_t>, 2> children;
  for (const bool reversed : {false, true}) {
    const auto place = [&](uint32_t index) { return reversed ? tree.size - 1 - index : index; };
    const auto [begin, end] = tree.children(place(position - 1));
    for (uint32_t child = begin; child < end; ++child) {
      children.at(reversed ? 1 : 0).push_back(place(child) + 1);
    }
  }
  return children;
}

// The parent of `position`, which is not 0, in each of those trees.
inline std::array<uint32_t, 2> double_tree_parents(uint32_t position, uint32_t size) {
  const Tree tree{size - 1, 2};
  const auto in_first = tree.parent(position - 1);
  const auto in_second = tree.parent(tree.size - position);
  return {in_first ? *in_first + 1 : 0, in_second ? tree.size - *in_second : 0};
}

// With fewer positions than this, a double tree would take more links than it saves.
inline constexpr uint32_t kSmallestDoubleTree = 5;

}  // namespace muster
