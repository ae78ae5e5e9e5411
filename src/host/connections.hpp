// Lists this host's TCP connections to some servers, from the kernel's socket table. That needs no
// privileges, and the programs that own the connections do not notice.
#pragma once

#include <span>

#include "util/tcp.hpp"

namespace muster::host {

struct TcpConnection {
  uint16_t server_port = 0;
  uint16_t local_port = 0;
  // 0 once its owner has closed it.
  uint32_t inode = 0;
  // The packets with data that its owner has sent.
  uint32_t packets_sent = 0;
  // How long ago it was closed, for a minute after this end closed first.
  std::optional<Duration> closed_for{};
};

// Those of the caller's own user, and those that are closed, which have no user. Throws if the
// kernel does not tell. It walks its whole table, which grows with the host's memory, so a call
// takes a millisecond or more.
std::vector<TcpConnection> connections_to(std::span<const Address> servers);

// The kernel's notices of this host's sockets to a server, each sent when its socket is destroyed.
// They are the only trace of a connection that was refused or reset, and do not say whose it was.
class ClosedSockets {
 public:
  struct Notice {
    uint16_t local_port;
    bool had_connected;
  };

  explicit ClosedSockets(Address server);

  // Readable when there is a notice.
  int descriptor() const { return kernel_.get(); }
  std::vector<Notice> take();

 private:
  Address server_;
  Fd kernel_;
};

}  // namespace muster::host
