// Who is at the other end of a TCP connection within this host. TCP has no SO_PEERCRED, so the
// kernel's socket table is asked.
#pragma once

#include <sys/types.h>

#include "util/fd.hpp"

namespace muster::agent {

// For IPv4. Nothing if the other end is closed already.
std::optional<uid_t> peer_owner(const Fd &socket);

}  // namespace muster::agent
