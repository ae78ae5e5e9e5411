#include "lib/comm/call_check.hpp"

#include "lib/client/group.hpp"
#include "lib/comm/reduction.hpp"

namespace muster::wire::peer {

std::string describe(const Signature &call) {
  std::string text(comm::name_of(call.kind));
  if (call.kind == CallKind::broadcast || call.kind == CallKind::allgather) {
    text += " of " + counted(call.count, "byte");
  } else if (call.op == kUserOperation) {
    text += str_format(" (a function of {} x {})", call.count, counted(call.type, "byte"));
  } else if (call.kind != CallKind::barrier) {
    text += str_format(" ({} of {} x {})", comm::name_of_op(call.op), call.count,
                       comm::name_of_type(call.type));
  }
  if (call.kind == CallKind::broadcast) text += str_format(" from root {}", call.root);
  if (call.kind == CallKind::reduce) text += str_format(" to root {}", call.root);
  constexpr std::array<View, 4> kAlgorithms{"", " by doubling", " by tree", " by ring"};
  if (call.algorithm < kAlgorithms.size()) text += kAlgorithms[call.algorithm];
  return text;
}

}  // namespace muster::wire::peer

namespace muster::comm {

// CallKind::bad_argument is the least kind.
Error error_of(const CallCheck &check) {
  const auto &[call, rank] = check.least();
  return call.kind == CallKind::bad_argument ? client::bad_argument_error(rank) : check.mismatch();
}

View name_of(CallKind kind) {
  constexpr std::array<View, 6> kNames{"collective", "barrier",   "allreduce",
                                       "reduce",     "broadcast", "allgather"};
  const auto index = static_cast<size_t>(kind);
  return kNames[index < kNames.size() ? index : 0];
}

}  // namespace muster::comm
