// TCP over IPv4 and IPv6. Addresses are always numeric: muster never asks a name server.
#pragma once

#include <tuple>

#include "util/fd.hpp"

struct sockaddr;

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

// The IPv4 or IPv6 addresses with a common prefix.
class Subnet {
 public:
  // "10.1.0.0/16", "fd00::/8", or a single address. Nothing for any other text.
  static std::optional<Subnet> parse(View text);

  bool contains(const std::string &host) const;

 private:
  Bytes address_;
  size_t bits_ = 0;
};

// A blocking listener on a free port of the range. An empty host means every address.
Fd listen_tcp(const std::string &host, PortRange ports);

// A port that is kept for another program's server, which must set SO_REUSEADDR, as nearly all do.
// While this lasts, neither the kernel nor any step of muster's gives the port to someone else.
class ReservedPort {
 public:
  explicit ReservedPort(PortRange ports);

  uint16_t number() const { return number_; }

 private:
  bool try_to_take(uint16_t port);

  Fd socket_;
  Fd claim_;
  uint16_t number_ = 0;
};

// Starts connecting, without blocking, from the host `source` if one is given. When the socket
// turns writable, connect_error() has the outcome as an errno value.
Fd start_connect(const Address &address, const std::string &source = {});
int connect_error(int socket);

void set_no_delay(int socket);
void acknowledge_now(int socket);

// Has the kernel probe an idle connection. It resets the connection after 30 s of silence if
// `gives_up`, and otherwise after 21 minutes. A peer that is merely stopped still answers, through
// its own kernel.
void keep_alive(int socket, bool gives_up);

// Whether data in flight has gone unacknowledged for those 30 s. The kernel itself would retransmit
// for a quarter of an hour, and TCP_USER_TIMEOUT also gives up on a stopped peer whose buffer is
// full.
bool has_fallen_silent(int socket);

// Closing then sends a reset at once, and not an end that queues behind undelivered data.
void reset_on_close(int socket);

Address local_address(int socket);
// Nothing if the connection is broken already.
std::optional<Address> peer_address(int socket);
// For IPv4 and IPv6 only.
Address from_socket_address(const sockaddr *address);

// The address that the routing table would send to `host` from; empty if there is no route.
// No packet is sent.
std::string source_towards(const std::string &host);

inline bool is_v6(View host) { return host.find(':') != View::npos; }

std::string host_name();

}  // namespace muster
