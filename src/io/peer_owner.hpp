// Finds the user at the other end of a TCP connection within this host. TCP has no SO_PEERCRED, so
// this queries the kernel's socket table through netlink.
#pragma once

#include <sys/types.h>

#include "util/fd.hpp"

namespace muster::io {

// Whether the peer of an IPv4 socket has this process's uid. If not, logs the reason, with
// `protocol` as the kind of client.
bool is_own_user(const Fd &socket, View protocol);

}  // namespace muster::io
