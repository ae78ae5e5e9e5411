#include "lib/comm/call_check.hpp"

#include "lib/comm/reduction.hpp"

namespace muster::comm {
namespace {

std::string describe(const Signature &signature) {
  std::string text(name_of(signature.kind));
  if (signature.kind == CallKind::broadcast || signature.kind == CallKind::allgather) {
    text += " of " + counted(signature.count, "byte");
  } else if (signature.op == wire::peer::kUserOperation) {
    text +=
        str_format(" (a function of {} x {})", signature.count, counted(signature.type, "byte"));
  } else if (signature.kind != CallKind::barrier) {
    text += str_format(" ({} of {} x {})", name_of_op(signature.op), signature.count,
                       name_of_type(signature.type));
  }
  if (signature.kind == CallKind::broadcast) text += str_format(" from root {}", signature.root);
  if (signature.kind == CallKind::reduce) text += str_format(" to root {}", signature.root);
  constexpr std::array<View, 4> kAlgorithms{"", " by doubling", " by tree", " by ring"};
  if (signature.algorithm < kAlgorithms.size()) text += kAlgorithms[signature.algorithm];
  return text;
}

}  // namespace

void merge(CallCheck &check, const Signature &signature) {
  if (signature.words() < check.least.words()) check.least = signature;
  if (signature.words() > check.greatest.words()) check.greatest = signature;
}

bool is_valid(const CallCheck &check) {
  const auto call = [](const Signature &signature) {
    return std::tie(signature.kind, signature.algorithm, signature.op, signature.type,
                    signature.count, signature.root);
  };
  return check.least.kind != CallKind::bad_argument && call(check.least) == call(check.greatest);
}

Error error_of(const CallCheck &check) {
  const auto &[least, greatest] = check;
  if (least.kind == CallKind::bad_argument) {
    return {MUSTER_ERR_ARGUMENT, str_format("rank {} passed a bad argument", least.rank)};
  }
  return {MUSTER_ERR_MISMATCH,
          str_format("ranks disagree: rank {} called {}, but rank {} called {}", least.rank,
                     describe(least), greatest.rank, describe(greatest))};
}

View name_of(CallKind kind) {
  constexpr std::array<View, 6> kNames{"collective", "barrier",   "allreduce",
                                       "reduce",     "broadcast", "allgather"};
  const auto index = static_cast<size_t>(kind);
  return kNames[index < kNames.size() ? index : 0];
}

}  // namespace muster::comm
