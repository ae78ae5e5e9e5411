#include "util/tcp.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "util/bytes.hpp"
#include "util/socket.hpp"
#include "util/socket_address.hpp"
#include "util/timeouts.hpp"

namespace muster {
namespace {

void set_option(int socket, int level, int name, int value) {
  // Fails only on a connection that is already broken, which the next read reports.
  ::setsockopt(socket, level, name, &value, sizeof value);
}

Fd tcp_socket(int family, int flags) {
  return Fd::checked(::socket(family, SOCK_STREAM | SOCK_CLOEXEC | flags, 0), "make a socket");
}

// "::" takes both families, on a kernel that has IPv6.
std::string wildcard_host() {
  return Fd(::socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)) ? "::" : "0.0.0.0";
}

// No descriptor if the port is taken.
Fd try_bind(const Address &address) {
  const SocketAddress where = to_socket_address(address);
  Fd socket = tcp_socket(where.any.sa_family, 0);
  if (is_v6(address.host)) set_option(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
  // Without this, the connections of an earlier step would block a narrow range for a minute.
  if (address.port != 0) set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (::bind(socket.get(), &where.any, where.size()) == 0) return socket;
  const int error = errno;
  if (error != EADDRINUSE) fail_system("listen on " + address.text(), error);
  return {};
}

// With SO_REUSEADDR, bind() cannot tell a reserved port from a free one. So whoever names a port
// first takes a local socket's name for it, which like the port is the network namespace's, and
// which the kernel gives up with its holder. No descriptor if another has it.
Fd try_claim(uint16_t port) {
  Fd claim;
  catch_error([&] { claim = bind_local(str_format("muster-port-{}", port)); });
  return claim;
}

Fd try_listen(const Address &address) {
  const Fd claim = address.port == 0 ? Fd() : try_claim(address.port);
  if (address.port != 0 && !claim) return {};
  Fd socket = try_bind(address);
  if (!socket || ::listen(socket.get(), INT_MAX) == 0) return socket;
  const int error = errno;
  if (error != EADDRINUSE) fail_system("listen on " + address.text(), error);
  return {};
}

// Offers `take` the ports of the range, or else the port 0, until it returns true.
template <class Take>
void find_port(PortRange ports, Take take) {
  constexpr int kTriesAtAnyPort = 8;
  if (ports.first == 0) {
    for (int tried = 0; tried < kTriesAtAnyPort; ++tried) {
      if (take(0)) return;
    }
    fail_system("find a free port", EADDRINUSE);
  }
  const uint32_t count = ports.last - ports.first + 1U;
  // A random start keeps concurrent steps from trying the same ports in the same order.
  const uint32_t start = Reader(random_bytes(2)).number<uint16_t>();
  for (uint32_t tried = 0; tried < count; ++tried) {
    if (take(static_cast<uint16_t>(ports.first + (start + tried) % count))) return;
  }
  fail(MUSTER_ERR_SYSTEM, "every port in {}-{} is in use", ports.first, ports.last);
}

// The 4 or 16 bytes of a numeric address; none for other text.
Bytes address_bytes(const std::string &host) {
  Bytes bytes(is_v6(host) ? sizeof(in6_addr) : sizeof(in_addr), '\0');
  if (::inet_pton(is_v6(host) ? AF_INET6 : AF_INET, host.c_str(), bytes.data()) != 1) return {};
  return bytes;
}

}  // namespace

std::optional<Subnet> Subnet::parse(View text) {
  const size_t slash = text.find('/');
  Subnet subnet;
  subnet.address_ = address_bytes(std::string(text.substr(0, slash)));
  const size_t all_bits = CHAR_BIT * subnet.address_.size();
  const auto bits = slash == View::npos ? all_bits : parse_number<size_t>(text.substr(slash + 1));
  if (all_bits == 0 || !bits || *bits > all_bits) return std::nullopt;
  subnet.bits_ = *bits;
  return subnet;
}

bool Subnet::contains(const std::string &host) const {
  const Bytes other = address_bytes(host);
  if (other.size() != address_.size()) return false;
  for (size_t bit = 0; bit < bits_; ++bit) {
    const int mask = 0x80 >> bit % CHAR_BIT;
    if (((other[bit / CHAR_BIT] ^ address_[bit / CHAR_BIT]) & mask) != 0) return false;
  }
  return true;
}

std::string Address::text() const {
  return is_v6(host) ? str_format("[{}]:{}", host, port) : str_format("{}:{}", host, port);
}

Fd listen_tcp(const std::string &host, PortRange ports) {
  const std::string bound = host.empty() ? wildcard_host() : host;
  Fd socket;
  find_port(ports, [&](uint16_t port) {
    socket = try_listen({bound, port});
    return static_cast<bool>(socket);
  });
  return socket;
}

ReservedPort::ReservedPort(PortRange ports) {
  find_port(ports, [this](uint16_t port) { return try_to_take(port); });
}

bool ReservedPort::try_to_take(uint16_t port) {
  Fd claim = port == 0 ? Fd() : try_claim(port);
  if (port != 0 && !claim) return false;
  Fd socket = try_bind({wildcard_host(), port});
  if (!socket) return false;
  number_ = local_address(socket.get()).port;
  claim_ = claim ? std::move(claim) : try_claim(number_);
  if (!claim_) return false;
  set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  socket_ = std::move(socket);
  return true;
}

Fd start_connect(const Address &address, const std::string &source) {
  const SocketAddress where = to_socket_address(address);
  Fd socket = tcp_socket(where.any.sa_family, SOCK_NONBLOCK);
  set_no_delay(socket.get());
  if (!source.empty()) {
    const SocketAddress from = to_socket_address({source, 0});
    if (::bind(socket.get(), &from.any, from.size()) != 0) fail_system("send from " + source);
  }
  if (::connect(socket.get(), &where.any, where.size()) != 0 && errno != EINPROGRESS) {
    fail(MUSTER_ERR_LOST, "{}", system_message(errno));
  }
  return socket;
}

int connect_error(int socket) {
  int error = 0;
  socklen_t size = sizeof error;
  return ::getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

void set_no_delay(int socket) { set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1); }

void acknowledge_now(int socket) { set_option(socket, IPPROTO_TCP, TCP_QUICKACK, 1); }

void keep_alive(int socket, bool gives_up) {
  using namespace timeouts;
  constexpr int kMostProbes = 127;
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, kKeepAliveIdle / 1s);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL,
             (gives_up ? kKeepAliveInterval : kKeepAliveIdle) / 1s);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT,
             gives_up ? (kPeerSilence - kKeepAliveIdle) / kKeepAliveInterval : kMostProbes);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
}

bool has_fallen_silent(int socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  return ::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
         Duration(info.tcpi_last_ack_recv) >= timeouts::kPeerSilence &&
         (info.tcpi_retransmits > 0 || info.tcpi_probes > 2);
}

void reset_on_close(int socket) {
  const linger none{1, 0};
  ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &none, sizeof none);
}

Address local_address(int socket) {
  SocketAddress address;
  socklen_t size = sizeof address;
  if (::getsockname(socket, &address.any, &size) != 0) fail_system("get a socket's address");
  return from_socket_address(&address.any);
}

std::optional<Address> peer_address(int socket) {
  SocketAddress address;
  socklen_t size = sizeof address;
  if (::getpeername(socket, &address.any, &size) != 0) return std::nullopt;
  return from_socket_address(&address.any);
}

Address from_socket_address(const sockaddr *address) {
  std::array<char, INET6_ADDRSTRLEN> host{};
  if (address->sa_family == AF_INET) {
    const auto *v4 = reinterpret_cast<const sockaddr_in *>(address);
    ::inet_ntop(AF_INET, &v4->sin_addr, host.data(), host.size());
    return {host.data(), ntohs(v4->sin_port)};
  }
  const auto *v6 = reinterpret_cast<const sockaddr_in6 *>(address);
  if (IN6_IS_ADDR_V4MAPPED(&v6->sin6_addr)) {
    ::inet_ntop(AF_INET, &v6->sin6_addr.s6_addr[12], host.data(), host.size());
  } else {
    ::inet_ntop(AF_INET6, &v6->sin6_addr, host.data(), host.size());
  }
  return {host.data(), ntohs(v6->sin6_port)};
}

std::string source_towards(const std::string &host) {
  constexpr uint16_t kAnyPort = 9;
  const SocketAddress where = to_socket_address({host, kAnyPort});
  const Fd socket(::socket(where.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!socket || ::connect(socket.get(), &where.any, where.size()) != 0) return {};
  return local_address(socket.get()).host;
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  if (::gethostname(name.data(), name.size() - 1) != 0) fail_system("get the host name");
  return name.data();
}

}  // namespace muster
