#include "host/connections.hpp"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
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
tcp_info statistics_in(View attributes) {
  tcp_info info{};
  while (attributes.size() >= sizeof(rtattr)) {
    rtattr attribute{};
    std::memcpy(&attribute, attributes.data(), sizeof attribute);
    if (attribute.rta_type == INET_DIAG_INFO) {
      attributes.substr(0, attribute.rta_len)
          .copy(reinterpret_cast<char *>(&info), sizeof info, sizeof attribute);
    }
    attributes.remove_prefix(
        std::clamp<size_t>(RTA_ALIGN(attribute.rta_len), sizeof attribute, attributes.size()));
  }
  return info;
}

Fd open_sock_diag(View action) {
  return Fd::checked(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG), action);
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
                   statistics_in(message.substr(sizeof socket)).tcpi_data_segs_out});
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
  const Fd kernel = open_sock_diag(kAction);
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

// The filter spares the agent a wake-up for each of the host's other sockets.
ClosedSockets::ClosedSockets(Address server) : server_(std::move(server)) {
  constexpr View kAction = "follow the node's closed sockets";
  constexpr uint32_t kPortAt = sizeof(nlmsghdr) + offsetof(inet_diag_msg, id.idiag_dport);
  std::array<sock_filter, 4> steps{{BPF_STMT(BPF_LD | BPF_H | BPF_ABS, kPortAt),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, server_.port, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
                                    BPF_STMT(BPF_RET | BPF_K, 0)}};
  const sock_fprog filter{steps.size(), steps.data()};
  const sockaddr_nl groups{
      AF_NETLINK, 0, 0, 1 << (SKNLGRP_INET_TCP_DESTROY - 1) | 1 << (SKNLGRP_INET6_TCP_DESTROY - 1)};
  kernel_ = open_sock_diag(kAction);
  if (::setsockopt(kernel_.get(), SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) != 0 ||
      ::bind(kernel_.get(), reinterpret_cast<const sockaddr *>(&groups), sizeof groups) != 0)
    fail_system(kAction);
}

// The acknowledgement of a SYN counts as one byte.
std::vector<ClosedSockets::Notice> ClosedSockets::take() {
  std::vector<Notice> notices;
  for (std::array<char, 4 * limits::kKiB> buffer;;) {
    const ssize_t size = ::recv(kernel_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size <= 0) return notices;
    const View notice = View(buffer.data(), static_cast<size_t>(size)).substr(sizeof(nlmsghdr));
    inet_diag_msg socket{};
    notice.copy(reinterpret_cast<char *>(&socket), sizeof socket);
    if (!goes_to(socket, server_)) continue;
    const bool had_connected = statistics_in(notice.substr(sizeof socket)).tcpi_bytes_acked > 0;
    notices.push_back({ntohs(socket.id.idiag_sport), had_connected});
  }
}

}  // namespace muster::host
