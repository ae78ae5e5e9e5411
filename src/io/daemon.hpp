// What the agent and the hub both do on starting.
#pragma once

#include "base/fd.hpp"
#include "wire/launch.hpp"

namespace muster::io {

// Raises the descriptor limit, and returns the bytes of the brief that the launcher left.
// Throws if no launcher did, or if its version is too far from this one.
Bytes start_daemon(View name);

}  // namespace muster::io
