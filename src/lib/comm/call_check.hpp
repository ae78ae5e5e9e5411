// Finding out whether all ranks mean the same collective call.
//
// Every call opens with one round of recursive doubling, whatever its size and kind, that takes the
// least and the greatest of the ranks' intents to all. If the two match, so do the rest. Short data
// travels along, so it pays for no extra message.
#pragma once

#include "wire/peer.hpp"

namespace muster::comm {

using wire::peer::Intent;
using wire::peer::Kind;

// The least and the greatest intent that a rank has heard of.
struct Accord {
  Intent least;
  Intent greatest;
};

void merge(Accord &accord, const Intent &intent);

// False if intents differ, or a rank has refused.
bool holds(const Accord &accord);

// Why it does not.
Error objection(const Accord &accord);

View name_of(Kind kind);

}  // namespace muster::comm
