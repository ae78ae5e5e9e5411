// Checks that all ranks made the same collective call on their links.
//
// Every call, whatever its size and kind, starts with one round of recursive doubling that gives
// every rank the same wire::CallCheck. The data of a small allreduce is piggybacked on that round,
// so the check costs it no extra message.
#pragma once

#include "wire/peer.hpp"

namespace muster::wire::peer {

// "allreduce (sum of 4 x int32)". In the namespace of Signature, where CallCheck looks for it.
std::string describe(const Signature &call);

}  // namespace muster::wire::peer

namespace muster::comm {

using wire::peer::CallKind;
using wire::peer::RankCall;
using wire::peer::Signature;
using CallCheck = wire::CallCheck<Signature>;

// False if the ranks' calls differ, or a rank passed a bad argument.
inline bool is_valid(const CallCheck &check) {
  return check.least().call.kind != CallKind::bad_argument && check.agrees();
}

// The error that every rank reports for a check that is not valid.
Error error_of(const CallCheck &check);

View name_of(CallKind kind);

}  // namespace muster::comm
