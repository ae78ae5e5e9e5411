// A k-ary tree over positions 0, 1, 2...: 0 is the root, and p's children start at p * k + 1.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace muster {

struct Tree {
  // Half-open.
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

}  // namespace muster
