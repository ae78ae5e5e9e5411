// Who is at the other end of a TCP connection within this host. TCP has no SO_PEERCRED, so the
// kernel's socket table is asked.
#pragma once

#include <sys/types.h>

#include "util/fd.hpp"

namespace muster::io {

// For IPv4. Logs why, if the answer is no. `protocol` names the client there.
bool is_own_user(const Fd &socket, View protocol);

}  // namespace muster::io
