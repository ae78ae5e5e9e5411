#include "lib/comm/call_check.hpp"

#include "lib/comm/reduction.hpp"

namespace muster::comm {
namespace {

std::string describe(const Intent &intent) {
  std::string text(name_of(intent.kind));
  if (intent.kind == Kind::broadcast || intent.kind == Kind::allgather) {
    text += " of " + counted(intent.count, "byte");
  } else if (intent.op == wire::peer::kOwnOperation) {
    text += str_format(" (a function of {} x {})", intent.count, counted(intent.type, "byte"));
  } else if (intent.kind != Kind::barrier) {
    text += str_format(" ({} of {} x {})", name_of_op(intent.op), intent.count,
                       name_of_type(intent.type));
  }
  if (intent.kind == Kind::broadcast) text += str_format(" from root {}", intent.root);
  if (intent.kind == Kind::reduce) text += str_format(" to root {}", intent.root);
  constexpr std::array<View, 4> kAlgorithms{"", " by doubling", " by tree", " by ring"};
  if (intent.algorithm < kAlgorithms.size()) text += kAlgorithms[intent.algorithm];
  return text;
}

}  // namespace

void merge(Accord &accord, const Intent &intent) {
  if (intent.words() < accord.least.words()) accord.least = intent;
  if (intent.words() > accord.greatest.words()) accord.greatest = intent;
}

bool holds(const Accord &accord) {
  const auto call = [](const Intent &intent) {
    return std::tie(intent.kind, intent.algorithm, intent.op, intent.type, intent.count,
                    intent.root);
  };
  return accord.least.kind != Kind::refusal && call(accord.least) == call(accord.greatest);
}

Error objection(const Accord &accord) {
  const auto &[least, greatest] = accord;
  if (least.kind == Kind::refusal) {
    return {MUSTER_ERR_ARGUMENT, str_format("rank {} passed a bad argument", least.rank)};
  }
  return {MUSTER_ERR_MISMATCH,
          str_format("ranks disagree: rank {} called {}, but rank {} called {}", least.rank,
                     describe(least), greatest.rank, describe(greatest))};
}

View name_of(Kind kind) {
  constexpr std::array<View, 6> kNames{"collective", "barrier",   "allreduce",
                                       "reduce",     "broadcast", "allgather"};
  const auto index = static_cast<size_t>(kind);
  return kNames[index < kNames.size() ? index : 0];
}

}  // namespace muster::comm
