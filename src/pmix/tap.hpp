// Watches what passes between libpmix and its clients, for the Lookout and the Depot.
//
// libpmix calls its host only once all of a node's members are in a collective. Until then a rank
// that waits for one which will never come looks like any other. So this program defines read(),
// recv(), send() and writev(), which libpmix then calls in place of libc's. They do what libc's do,
// and note requests and replies in passing. What they cannot make sense of, they leave unreported.
#pragma once

#include "util/types.hpp"

namespace muster::pmix {

// From the upcall for a new client, which follows its handshake on the same thread.
void tap_latest_client(Rank rank);

}  // namespace muster::pmix
