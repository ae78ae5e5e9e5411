#include "util/socket_address.hpp"

#include <arpa/inet.h>

#include "util/error.hpp"

namespace muster {

SocketAddress to_socket_address(const Address &address) {
  SocketAddress result;
  void *host = nullptr;
  if (is_v6(address.host)) {
    result.v6.sin6_family = AF_INET6;
    result.v6.sin6_port = htons(address.port);
    host = &result.v6.sin6_addr;
  } else {
    result.v4 = {AF_INET, htons(address.port), {}, {}};
    host = &result.v4.sin_addr;
  }
  if (::inet_pton(result.any.sa_family, address.host.c_str(), host) != 1) {
    fail(MUSTER_ERR_ARGUMENT, "{} is not a numeric address", quote(address.host));
  }
  return result;
}

}  // namespace muster
