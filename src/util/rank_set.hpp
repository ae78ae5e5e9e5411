// A set of ranks held as runs, so that "0-131071" costs eight bytes.
#pragma once

#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "util/types.hpp"

namespace muster {

class RankSet {
 public:
  // The ranks from `first` to `last`, inclusive.
  struct Run {
    Rank first = 0;
    Rank last = 0;

    bool operator==(const Run &) const = default;
    static auto fields(auto &m) { return std::tie(m.first, m.last); }
  };

  RankSet() = default;
  static RankSet of(std::span<const Rank> ranks);
  // The runs may overlap, and come in any order.
  static RankSet of_runs(std::vector<Run> runs);
  static RankSet below(uint32_t size);

  void add(Rank rank) { add(Run{rank, rank}); }
  void add(const RankSet &other);
  void remove(Rank rank) { *this = without(of({&rank, 1})); }
  RankSet without(const RankSet &other) const;
  RankSet within(const RankSet &other) const { return without(without(other)); }

  bool empty() const { return runs_.empty(); }
  size_t size() const;
  bool contains(Rank rank) const;
  // The rank that has `index` lower ones in the set, if there is one.
  std::optional<Rank> at(size_t index) const;
  Rank front() const { return runs_.front().first; }
  Rank back() const { return runs_.back().last; }
  const std::vector<Run> &runs() const { return runs_; }
  std::vector<Rank> list() const;

  // The set as text, such as "0-3,7". Runs beyond `most_runs` become "...".
  std::string text(size_t most_runs = SIZE_MAX) const;

  bool operator==(const RankSet &) const = default;
  static auto fields(auto &m) { return std::tie(m.runs_); }
  // Throws unless the decoded runs are sorted, in range, and neither overlap nor touch.
  void validate() const;

 private:
  void add(Run run);

  std::vector<Run> runs_;
};

}  // namespace muster
