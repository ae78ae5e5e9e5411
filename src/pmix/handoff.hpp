// Gives libpmix the clients that the agent has checked, and no others.
//
// libpmix insists on listening on a loopback port of its own, which any user could connect to, and
// it has no call that adopts a connection. So this program defines accept(), which libpmix then
// calls in place of libc's. It hangs up on whoever really connected and returns a checked client
// instead, if one is waiting. To make libpmix call it, hand_over() connects to the port.
#pragma once

#include "util/tcp.hpp"

namespace muster::pmix {

// Throws if libpmix does not take the client.
void hand_over(Fd client, const Address &libpmix);

}  // namespace muster::pmix
