// Finds who is at the other end of an IPv4 TCP connection within this host. TCP has no SO_PEERCRED,
// so this queries the kernel's socket table through netlink.
#pragma once

#include <sys/types.h>

#include <map>

#include "util/fd.hpp"

namespace muster {

// Nothing if the peer has closed its socket. Throws if the kernel cannot tell.
std::optional<uid_t> peer_owner(int socket);

// One of the processes that have the peer's socket open, or 0. It searches the descendants of
// `likely_ancestor`, and failing that all of /proc, which is slow.
pid_t peer_process(int socket, pid_t likely_ancestor);

// The inodes of the sockets that a process and its descendants have open, each with the one of
// those processes that is nearest to `root`.
std::map<uint32_t, pid_t> sockets_under(pid_t root);

}  // namespace muster
