#include "io/peer_owner.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "util/error.hpp"
#include "util/log.hpp"

namespace muster::io {
namespace {

template <class Body>
struct Netlink {
  nlmsghdr header;
  Body body;
};

// Returns nothing if the peer has already closed its socket.
std::optional<uid_t> peer_owner(const Fd &socket) {
  sockaddr_in mine{};
  sockaddr_in theirs{};
  socklen_t size = sizeof mine;
  if (::getsockname(socket.get(), reinterpret_cast<sockaddr *>(&mine), &size) != 0 ||
      ::getpeername(socket.get(), reinterpret_cast<sockaddr *>(&theirs), &size) != 0) {
    return std::nullopt;
  }
  Netlink<inet_diag_req_v2> query{{sizeof query, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0},
                                  {AF_INET, IPPROTO_TCP, 0, 0, ~0U, {}}};
  query.body.id = {theirs.sin_port,
                   mine.sin_port,
                   {theirs.sin_addr.s_addr},
                   {mine.sin_addr.s_addr},
                   0,
                   {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};

  constexpr View kAction = "ask the kernel who a client is";
  const Fd kernel =
      Fd::checked(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG), kAction);
  Netlink<inet_diag_msg> answer{};
  if (::send(kernel.get(), &query, sizeof query, 0) < 0 ||
      ::recv(kernel.get(), &answer, sizeof answer, MSG_DONTWAIT) < 0) {
    fail_system(kAction);
  }
  // A socket that its owner has closed reports uid 0, and the query for a socket that no longer
  // exists may match a listener.
  if (answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY || answer.body.idiag_inode == 0 ||
      answer.body.idiag_state != TCP_ESTABLISHED) {
    return std::nullopt;
  }
  return answer.body.idiag_uid;
}

}  // namespace

bool is_own_user(const Fd &socket, View protocol) {
  const std::optional<uid_t> owner = peer_owner(socket);
  if (owner == ::geteuid()) return true;
  log_event("refused a {} client: {}", protocol,
            owner ? str_format("it belongs to uid {}", *owner) : "it has closed already");
  return false;
}

}  // namespace muster::io
