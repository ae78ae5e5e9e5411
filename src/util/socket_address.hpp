// An Address in the form that system calls take.
#pragma once

#include <netinet/in.h>

#include "util/tcp.hpp"

namespace muster {

union SocketAddress {
  sockaddr_in6 v6{};
  sockaddr_in v4;
  sockaddr any;

  socklen_t size() const { return any.sa_family == AF_INET ? sizeof v4 : sizeof v6; }
};

SocketAddress to_socket_address(const Address &address);

}  // namespace muster
