#include "host/connections.hpp"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "util/bytes.hpp"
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

// gRPC reaches an IPv4 address through an IPv6 socket.
bool goes_to(const inet_diag_msg &socket, const Address &server) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  ::inet_ntop(socket.idiag_family, socket.id.idiag_dst, text.data(), text.size());
  return ntohs(socket.id.idiag_dport) == server.port &&
         (server.host == text.data() || "::ffff:" + server.host == text.data());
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

void add_connection(std::vector<TcpConnection> &found, View message,
                    std::span<const Address> servers) {
  inet_diag_msg socket{};
  message.copy(reinterpret_cast<char *>(&socket), sizeof socket);
  const auto server = std::find_if(servers.begin(), servers.end(),
                                   [&](const Address &one) { return goes_to(socket, one); });
  if (server == servers.end() || (socket.idiag_inode != 0 && socket.idiag_uid != ::geteuid()))
    return;
  found.push_back({server->port, ntohs(socket.id.idiag_sport), socket.idiag_inode,
                   packets_sent(message.substr(sizeof socket))});
  if (socket.idiag_state == kTimeWait)
    found.back().closed_for = kTimeWaitLength - Duration(socket.idiag_expires);
}

// A program for the kernel, which accepts a socket by jumping to its end, and rejects one by
// jumping past that. For each server: compare the port and, if it is equal, jump to the end.
Bytes filter_for(std::span<const Address> servers) {
  constexpr uint8_t kStep = sizeof(inet_diag_bc_op);
  Bytes program;
  const auto add = [&](const inet_diag_bc_op &step) { program += bytes_of(step); };
  auto left = static_cast<uint16_t>(servers.size() * 3 * kStep + kStep);
  for (const Address &server : servers) {
    add({INET_DIAG_BC_D_EQ, 2 * kStep, 3 * kStep});
    add({0, 0, server.port});
    add({INET_DIAG_BC_JMP, kStep, static_cast<uint16_t>(left - 2 * kStep)});
    left -= 3 * kStep;
  }
  add({INET_DIAG_BC_JMP, kStep, 2 * kStep});
  return program;
}

// The older of the kernel's two requests covers IPv4 and IPv6 in one walk.
Bytes query_for(std::span<const Address> servers) {
  constexpr uint32_t kStates = ~(1U << kSynSent | 1U << kClosed | 1U << kListening) & 0xfff;
  const Bytes filter = filter_for(servers);
  struct {
    nlmsghdr header;
    inet_diag_req body;
    rtattr filter;
  } query{{static_cast<uint32_t>(sizeof query + filter.size()), TCPDIAG_GETSOCK,
           NLM_F_REQUEST | NLM_F_DUMP, 0, 0},
          {AF_INET, 0, 0, 1 << (INET_DIAG_INFO - 1), {}, kStates, 0},
          {static_cast<uint16_t>(RTA_LENGTH(filter.size())), INET_DIAG_REQ_BYTECODE}};
  return Bytes(bytes_of(query)) + filter;
}

}  // namespace

std::vector<TcpConnection> connections_to(std::span<const Address> servers) {
  constexpr View kAction = "list the node's connections";
  const Fd kernel =
      Fd::checked(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG), kAction);
  const Bytes query = query_for(servers);
  if (::send(kernel.get(), query.data(), query.size(), 0) < 0) fail_system(kAction);
  std::vector<TcpConnection> found;
  for (Bytes buffer(32 * limits::kKiB, '\0');;) {
    const ssize_t size = ::recv(kernel.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size <= 0) fail_system(kAction);
    for (View rest(buffer.data(), static_cast<size_t>(size)); rest.size() >= sizeof(nlmsghdr);) {
      nlmsghdr header{};
      std::memcpy(&header, rest.data(), sizeof header);
      if (header.nlmsg_type == NLMSG_ERROR)
        fail(MUSTER_ERR_SYSTEM, "the kernel refuses to {}", kAction);
      if (header.nlmsg_type != TCPDIAG_GETSOCK) return found;
      add_connection(found, rest.substr(0, header.nlmsg_len).substr(sizeof header), servers);
      rest.remove_prefix(std::min<size_t>(NLMSG_ALIGN(header.nlmsg_len), rest.size()));
    }
  }
}

}  // namespace muster::host
