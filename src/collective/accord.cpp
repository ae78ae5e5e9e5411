#include "collective/accord.hpp"

#include "collective/reduction.hpp"

namespace muster::collective {
namespace {

std::string describe(const Intent &intent) {
  std::string text(name_of(intent.kind));
  if (intent.kind == Kind::broadcast || intent.kind == Kind::allgather) {
    text += " of " + counted(intent.count, "byte");
  } else if (intent.op == wire::peer::kOwnOperation) {
    text += sprint(" (a function of {} x {})", intent.count, counted(intent.type, "byte"));
  } else if (intent.kind != Kind::barrier) {
    text +=
        sprint(" ({} of {} x {})", name_of_op(intent.op), intent.count, name_of_type(intent.type));
  }
  if (intent.kind == Kind::broadcast) text += sprint(" from root {}", intent.root);
  if (intent.kind == Kind::reduce) text += sprint(" to root {}", intent.root);
  constexpr std::array<View, 4> kAlgorithms{"", " by doubling", " by tree", " by ring"};
  if (intent.algorithm < kAlgorithms.size()) text += kAlgorithms[intent.algorithm];
  return text;
}

}  // namespace

void merge(Accord &accord, const Accord &other) {
  if (other.least.words() < accord.least.words()) accord.least = other.least;
  if (other.greatest.words() > accord.greatest.words()) accord.greatest = other.greatest;
}

bool holds(const Accord &accord) {
  Intent greatest = accord.greatest;
  greatest.rank = accord.least.rank;
  return accord.least.kind != Kind::refusal && accord.least.words() == greatest.words();
}

Fault objection(const Accord &accord) {
  const auto &[least, greatest, following] = accord;
  if (least.kind == Kind::refusal) {
    return {MUSTER_ERR_ARGUMENT, sprint("rank {} passed a bad argument", least.rank)};
  }
  return {MUSTER_ERR_MISMATCH,
          sprint("ranks disagree: rank {} called {}, but rank {} called {}", least.rank,
                 describe(least), greatest.rank, describe(greatest))};
}

View name_of(Kind kind) {
  constexpr std::array<View, 6> kNames{"collective", "barrier",   "allreduce",
                                       "reduce",     "broadcast", "allgather"};
  const auto index = static_cast<size_t>(kind);
  return kNames[index < kNames.size() ? index : 0];
}

}  // namespace muster::collective
