#include "util/rank_set.hpp"

#include <algorithm>

#include "util/error.hpp"
#include "util/limits.hpp"

namespace muster {
namespace {

// The first run that ends at `rank` or later.
auto reaching(auto &runs, Rank rank) {
  return std::partition_point(runs.begin(), runs.end(),
                              [rank](const RankSet::Run &run) { return run.last < rank; });
}

}  // namespace

RankSet RankSet::of(std::span<const Rank> ranks) {
  std::vector<Rank> sorted(ranks.begin(), ranks.end());
  std::sort(sorted.begin(), sorted.end());
  RankSet set;
  for (const Rank rank : sorted) set.add(rank);
  return set;
}

RankSet RankSet::of_runs(std::vector<Run> runs) {
  std::sort(runs.begin(), runs.end(), [](Run a, Run b) { return a.first < b.first; });
  RankSet set;
  for (const Run run : runs) set.add(run);
  return set;
}

RankSet RankSet::below(uint32_t size) {
  RankSet set;
  if (size > 0) set.add(Run{0, size - 1});
  return set;
}

void RankSet::add(Run run) {
  const auto from = reaching(runs_, run.first == 0 ? 0 : run.first - 1);
  auto to = from;
  for (; to != runs_.end() && to->first <= uint64_t{run.last} + 1; ++to) {
    run = {std::min(run.first, to->first), std::max(run.last, to->last)};
  }
  runs_.insert(runs_.erase(from, to), run);
}

void RankSet::add(const RankSet &other) {
  for (const Run run : other.runs_) add(run);
}

RankSet RankSet::without(const RankSet &other) const {
  RankSet rest;
  for (const Run run : runs_) {
    uint64_t next = run.first;
    auto cut = reaching(other.runs_, run.first);
    for (; cut != other.runs_.end() && cut->first <= run.last; ++cut) {
      if (cut->first > next) rest.runs_.push_back({static_cast<Rank>(next), cut->first - 1});
      next = uint64_t{cut->last} + 1;
    }
    if (next <= run.last) rest.runs_.push_back({static_cast<Rank>(next), run.last});
  }
  return rest;
}

size_t RankSet::size() const {
  size_t count = 0;
  for (const Run run : runs_) count += size_t{run.last} - run.first + 1;
  return count;
}

std::optional<Rank> RankSet::at(size_t index) const {
  for (const Run run : runs_) {
    if (index <= run.last - run.first) return run.first + static_cast<Rank>(index);
    index -= run.last - run.first + size_t{1};
  }
  return std::nullopt;
}

bool RankSet::contains(Rank rank) const {
  const auto run = reaching(runs_, rank);
  return run != runs_.end() && run->first <= rank;
}

std::vector<Rank> RankSet::list() const {
  std::vector<Rank> ranks;
  ranks.reserve(size());
  for (const Run run : runs_) {
    for (uint64_t rank = run.first; rank <= run.last; ++rank) {
      ranks.push_back(static_cast<Rank>(rank));
    }
  }
  return ranks;
}

std::string RankSet::text(size_t most_runs) const {
  std::vector<std::string> pieces;
  for (const Run run : runs_) {
    if (pieces.size() == most_runs) {
      pieces.emplace_back("...");
      break;
    }
    const bool single = run.first == run.last;
    pieces.push_back(single ? str_format("{}", run.first)
                            : str_format("{}-{}", run.first, run.last));
  }
  return join(pieces, ",");
}

void RankSet::validate() const {
  uint64_t lowest = 0;
  for (const Run run : runs_) {
    if (run.first < lowest || run.last < run.first || run.last >= limits::kRanks) {
      fail(MUSTER_ERR_PROTOCOL, "a set of ranks is malformed");
    }
    lowest = uint64_t{run.last} + 2;
  }
}

}  // namespace muster
