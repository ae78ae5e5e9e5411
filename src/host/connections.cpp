#include "host/connections.hpp"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "util/error.hpp"
#include "util/limits.hpp"

namespace muster::host {
namespace {

// Linux's numbers for TCP's states, which <linux/tcp.h> lacks.
constexpr int kSynSent = 2;
constexpr int kTimeWait = 6;
constexpr int kClosed = 7;
constexpr int kListening = 10;
constexpr Duration kTimeWaitLength = std::chrono::seconds(60);

bool goes_to(const inet_diag_msg &socket, const std::string &host) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  ::inet_ntop(socket.idiag_family, socket.id.idiag_dst, text.data(), text.size());
  return host == text.data() || "::ffff:" + host == text.data();
}

// `attributes` follow the socket's description, each with its size and its type.
uint32_t packets_sent(View attributes) {
  while (attributes.size() >= sizeof(rtattr)) {
    rtattr attribute{};
    std::memcpy(&attribute, attributes.data(), sizeof attribute);
    if (attribute.rta_type == INET_DIAG_INFO) {
      tcp_info info{};
      attributes.substr(0, attribute.rta_len)
          .copy(reinterpret_cast<char *>(&info), sizeof info, sizeof attribute);
      return info.tcpi_data_segs_out;
    }
    attributes.remove_prefix(
        std::clamp<size_t>(RTA_ALIGN(attribute.rta_len), sizeof attribute, attributes.size()));
  }
  return 0;
}

void add_connection(std::vector<TcpConnection> &found, View message, const std::string &host) {
  inet_diag_msg socket{};
  message.copy(reinterpret_cast<char *>(&socket), sizeof socket);
  if (!goes_to(socket, host) || (socket.idiag_inode != 0 && socket.idiag_uid != ::geteuid()))
    return;
  found.push_back({ntohs(socket.id.idiag_sport), socket.idiag_inode,
                   packets_sent(message.substr(sizeof socket))});
  if (socket.idiag_state == kTimeWait)
    found.back().closed_for = kTimeWaitLength - Duration(socket.idiag_expires);
}

void add_connections(std::vector<TcpConnection> &found, const Address &server, uint8_t family) {
  constexpr uint32_t kStates = ~(1U << kSynSent | 1U << kClosed | 1U << kListening) & 0xfff;
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } query{{sizeof query, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP, 0, 0},
          {family, IPPROTO_TCP, 1 << (INET_DIAG_INFO - 1), 0, kStates, {}}};
  query.body.id.idiag_dport = htons(server.port);
  constexpr View kAction = "list the node's connections";
  const Fd kernel =
      Fd::checked(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG), kAction);
  if (::send(kernel.get(), &query, sizeof query, 0) < 0) fail_system(kAction);
  for (Bytes buffer(32 * limits::kKiB, '\0');;) {
    const ssize_t size = ::recv(kernel.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size <= 0) fail_system(kAction);
    for (View rest(buffer.data(), static_cast<size_t>(size)); rest.size() >= sizeof(nlmsghdr);) {
      nlmsghdr header{};
      std::memcpy(&header, rest.data(), sizeof header);
      if (header.nlmsg_type != SOCK_DIAG_BY_FAMILY) return;
      add_connection(found, rest.substr(0, header.nlmsg_len).substr(sizeof header), server.host);
      rest.remove_prefix(std::min<size_t>(NLMSG_ALIGN(header.nlmsg_len), rest.size()));
    }
  }
}

}  // namespace

// gRPC reaches an IPv4 address through an IPv6 socket.
std::vector<TcpConnection> connections_to(const Address &server) {
  std::vector<TcpConnection> found;
  if (!is_v6(server.host)) add_connections(found, server, AF_INET);
  add_connections(found, server, AF_INET6);
  return found;
}

}  // namespace muster::host
