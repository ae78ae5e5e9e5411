// Finding out whether all ranks mean the same collective call.
//
// Every call opens with one round of recursive doubling, whatever its size and kind, that takes the
// least and the greatest of the ranks' intents to all. If the two match, so do the rest. Short data
// travels along, so it pays for no extra message.
#pragma once

#include "wire/peer.hpp"

namespace muster::collective {

using wire::peer::Accord;
using wire::peer::Intent;
using wire::peer::Kind;

void merge(Accord &accord, const Accord &other);

// False if intents differ, or a rank has refused.
bool holds(const Accord &accord);

// Why it does not.
Fault objection(const Accord &accord);

View name_of(Kind kind);

}  // namespace muster::collective
