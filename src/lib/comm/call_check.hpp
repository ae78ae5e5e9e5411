// Finding out whether all ranks mean the same collective call.
//
// Every call opens with one round of recursive doubling, whatever its size and kind, that takes the
// least and the greatest of the ranks' intents to all. If the two match, so do the rest. Short data
// travels along, so it pays for no extra message.
#pragma once

#include "wire/peer.hpp"

namespace muster::comm {

using wire::peer::CallKind;
using wire::peer::Signature;

// The least and the greatest intent that a rank has heard of.
struct CallCheck {
  Signature least;
  Signature greatest;
};

void merge(CallCheck &check, const Signature &signature);

// False if intents differ, or a rank has refused.
bool is_valid(const CallCheck &check);

// Why it does not.
Error error_of(const CallCheck &check);

View name_of(CallKind kind);

}  // namespace muster::comm
