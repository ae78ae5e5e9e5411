#include "util/peer_owner.hpp"

#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "util/error.hpp"
#include "util/proc.hpp"

namespace muster {
namespace {

template <class Body>
struct Netlink {
  nlmsghdr header;
  Body body;
};

[[noreturn]] void fail_to_ask(int error_number) {
  fail(MUSTER_ERR_SYSTEM,
       "the kernel does not say who owns a loopback connection ({}), so PMIx and other clients "
       "over TCP cannot be admitted; it needs the modules inet_diag and tcp_diag",
       system_message(error_number));
}

// Nothing if the kernel knows no such socket.
std::optional<inet_diag_msg> socket_between(const sockaddr_in &own, const sockaddr_in &other) {
  Netlink<inet_diag_req_v2> query{{sizeof query, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0},
                                  {AF_INET, IPPROTO_TCP, 0, 0, ~0U, {}}};
  query.body.id = {own.sin_port,
                   other.sin_port,
                   {own.sin_addr.s_addr},
                   {other.sin_addr.s_addr},
                   0,
                   {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
  const Fd kernel(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  Netlink<inet_diag_msg> answer{};
  if (!kernel || ::send(kernel.get(), &query, sizeof query, 0) < 0 ||
      ::recv(kernel.get(), &answer, sizeof answer, MSG_DONTWAIT) < 0) {
    if (errno == EMFILE || errno == ENFILE) fail_system("ask the kernel who a client is");
    fail_to_ask(errno);
  }
  if (answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) return std::nullopt;
  return answer.body;
}

// Nothing if the peer has closed its socket.
std::optional<inet_diag_msg> peer_socket(int socket) {
  sockaddr_in mine{};
  sockaddr_in theirs{};
  socklen_t size = sizeof mine;
  if (::getsockname(socket, reinterpret_cast<sockaddr *>(&mine), &size) != 0 ||
      ::getpeername(socket, reinterpret_cast<sockaddr *>(&theirs), &size) != 0) {
    return std::nullopt;
  }
  // The query for a socket that no longer exists matches a listener on its port, if there is one.
  // So a kernel that finds neither the peer's socket nor anything on our own port lacks the module.
  const std::optional<inet_diag_msg> peer = socket_between(theirs, mine);
  if (!peer && !socket_between(mine, theirs)) fail_to_ask(ENOENT);
  // A socket that its owner has closed reports uid 0.
  if (!peer || peer->idiag_inode == 0 || peer->idiag_state != TCP_ESTABLISHED) return std::nullopt;
  return peer;
}

std::vector<uint32_t> sockets_of(pid_t process) {
  constexpr View kPrefix = "socket:[";
  const std::string folder = str_format("/proc/{}/fd/", process);
  std::vector<uint32_t> inodes;
  for (const std::string &fd : list_directory(AT_FDCWD, folder)) {
    std::array<char, 64> target{};
    if (::readlink((folder + fd).c_str(), target.data(), target.size() - 1) > 0 &&
        View(target.data()).starts_with(kPrefix)) {
      std::from_chars(target.begin() + kPrefix.size(), target.end(), inodes.emplace_back());
    }
  }
  return inodes;
}

}  // namespace

std::optional<uid_t> peer_owner(int socket) {
  const std::optional<inet_diag_msg> peer = peer_socket(socket);
  return peer ? std::optional(peer->idiag_uid) : std::nullopt;
}

pid_t peer_process(int socket, pid_t likely_ancestor) {
  const std::optional<inet_diag_msg> peer = peer_socket(socket);
  if (!peer) return 0;
  const auto first_with_socket = [&](const std::vector<pid_t> &processes) {
    const auto found = std::find_if(processes.begin(), processes.end(), [&](pid_t process) {
      const std::vector<uint32_t> inodes = sockets_of(process);
      return std::count(inodes.begin(), inodes.end(), peer->idiag_inode) > 0;
    });
    return found == processes.end() ? 0 : *found;
  };
  const pid_t descendant = first_with_socket(proc::tree(likely_ancestor));
  return descendant != 0 ? descendant : first_with_socket(proc::all());
}

std::map<uint32_t, pid_t> sockets_under(pid_t root) {
  std::map<uint32_t, pid_t> owners;
  for (const pid_t process : proc::tree(root)) {
    for (const uint32_t inode : sockets_of(process)) owners.emplace(inode, process);
  }
  return owners;
}

}  // namespace muster
