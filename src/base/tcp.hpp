// TCP over IPv4 and IPv6. Addresses are always numeric: muster never asks a name server.
#pragma once

#include <tuple>

#include "base/fd.hpp"

namespace muster {

struct Address {
  std::string host;
  uint16_t port = 0;

  std::string text() const;
  static auto fields(auto &m) { return std::tie(m.host, m.port); }
};

// Inclusive. The default lets the kernel choose.
struct PortRange {
  uint16_t first = 0;
  uint16_t last = 0;

  bool operator==(const PortRange &) const = default;
  static auto fields(auto &m) { return std::tie(m.first, m.last); }
};

// A blocking listener on a free port of the range. An empty host means every address.
Fd listen_tcp(const std::string &host, PortRange ports);

// Starts connecting, without blocking. When the socket turns writable, connect_error() has the
// outcome as an errno value.
Fd start_connect(const Address &address);
int connect_error(int socket);

Fd connect_tcp(const Address &address, Duration patience);

void set_no_delay(int socket);

// Has the kernel give up on an idle connection within 30 s of the other host falling silent. A peer
// that is merely stopped still answers, through its own kernel.
void keep_alive(int socket);

Address local_address(int socket);

// The address of the first running interface that `names` matches: a comma-separated list of names,
// each of which may use shell wildcards. An address in the same family as `like` is preferred.
std::string interface_address(View names, const std::string &like);

std::string host_name();

}  // namespace muster
