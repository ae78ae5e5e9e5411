// Puts a round's parts in rank order. It moves whole runs of consecutive ranks, so with the usual
// layouts there is little to sort.
#pragma once

#include <vector>

#include "wire/records.hpp"

namespace muster::exchange {

// The encoded parts of consecutive ranks from `first` on, or a piece of them that starts at
// `offset`.
struct Run {
  Rank first = 0;
  uint32_t offset = 0;
  View bytes;

  static auto fields(auto &m) { return std::tie(m.first, m.offset, m.bytes); }
};

class Runs {
 public:
  // Each takes a sequence: of wire::Part, and of Run.
  void add_parts(const SharedBytes &parts);
  void add_runs(const SharedBytes &runs);

  // Bytes of parts.
  size_t size() const { return size_; }

  // Calls `visit` with sequences of Run that hold all parts, with at most `most` bytes in each.
  void cut(size_t most, const std::function<void(Bytes)> &visit) const;

  // Empties this object, and returns the parts in rank order.
  Bytes take_in_order();

 private:
  struct Entry {
    Run run;
    SharedBytes owner;
  };

  std::vector<Entry> entries_;
  size_t size_ = 0;
};

}  // namespace muster::exchange
