#include "util/socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <climits>
#include <cstring>

#include "util/error.hpp"

namespace muster {
namespace {

struct alignas(cmsghdr) Rights {
  std::array<char, CMSG_SPACE(sizeof(int))> space{};
};

struct LocalAddress {
  sockaddr_un address{};
  socklen_t size;

  explicit LocalAddress(View name)
      : size(static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size())) {
    if (size > sizeof address) {
      fail(MUSTER_ERR_ARGUMENT, "the socket name {} is too long", quote(name));
    }
    address.sun_family = AF_UNIX;
    name.copy(address.sun_path + 1, name.size());
  }
  const sockaddr *get() const { return reinterpret_cast<const sockaddr *>(&address); }
};

}  // namespace

ssize_t send_some(int socket, View head, View tail, int attached, int flags) {
  flags |= MSG_NOSIGNAL;
  if (tail.empty() && attached < 0) return ::send(socket, head.data(), head.size(), flags);
  std::array<iovec, 2> pieces{{{const_cast<char *>(head.data()), head.size()},
                               {const_cast<char *>(tail.data()), tail.size()}}};
  msghdr message{};
  message.msg_iov = pieces.data();
  message.msg_iovlen = pieces.size();
  Rights rights;
  if (attached >= 0) {
    message.msg_control = rights.space.data();
    message.msg_controllen = rights.space.size();
    cmsghdr *header = CMSG_FIRSTHDR(&message);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof attached);
    std::memcpy(CMSG_DATA(header), &attached, sizeof attached);
  }
  return ::sendmsg(socket, &message, flags);
}

ssize_t receive_some(int socket, std::span<char> buffer, Fd *attached, bool *was_dropped) {
  if (attached == nullptr) return ::recv(socket, buffer.data(), buffer.size(), 0);
  iovec piece{buffer.data(), buffer.size()};
  Rights rights;
  msghdr message{};
  message.msg_iov = &piece;
  message.msg_iovlen = 1;
  message.msg_control = rights.space.data();
  message.msg_controllen = rights.space.size();
  const ssize_t got = ::recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
  const cmsghdr *header = got > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  if (header != nullptr && header->cmsg_type == SCM_RIGHTS) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(header), sizeof fd);
    *attached = Fd(fd);
  }
  if (was_dropped != nullptr && got > 0 && (message.msg_flags & MSG_CTRUNC) != 0)
    *was_dropped = true;
  return got;
}

ssize_t receive_with_sender(int socket, std::span<char> buffer, int flags, pid_t &sender) {
  iovec piece{buffer.data(), buffer.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
  msghdr message{};
  message.msg_iov = &piece;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  const ssize_t got = ::recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC);
  const cmsghdr *header = got > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  if (header != nullptr && header->cmsg_type == SCM_CREDENTIALS) {
    ucred credentials{};
    std::memcpy(&credentials, CMSG_DATA(header), sizeof credentials);
    sender = credentials.pid;
  }
  return got;
}

bool send_all(int socket, View head, View tail) {
  while (!head.empty() || !tail.empty()) {
    const ssize_t sent = send_some(socket, head, tail, -1, 0);
    if (sent < 0 && errno == EINTR) continue;
    if (sent < 0) return false;
    const size_t from_head = std::min(static_cast<size_t>(sent), head.size());
    head.remove_prefix(from_head);
    tail.remove_prefix(static_cast<size_t>(sent) - from_head);
  }
  return true;
}

bool receive_all(int socket, std::span<char> buffer, Fd *attached) {
  while (!buffer.empty()) {
    const ssize_t got = receive_some(socket, buffer, attached);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) return false;
    buffer = buffer.subspan(static_cast<size_t>(got));
  }
  return true;
}

std::pair<Fd, Fd> socket_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_system("make a socket pair");
  }
  return {Fd(ends[0]), Fd(ends[1])};
}

Fd local_socket() {
  return Fd::checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket");
}

Fd bind_local(View name) {
  const LocalAddress address(name);
  Fd socket = local_socket();
  if (::bind(socket.get(), address.get(), address.size) != 0) fail_system("bind a local socket");
  return socket;
}

void start_listening(const Fd &socket) {
  if (::listen(socket.get(), INT_MAX) != 0) fail_system("listen");
}

Fd connect_local(View name, Fd socket) {
  const LocalAddress address(name);
  while (::connect(socket.get(), address.get(), address.size) != 0) {
    if (errno == EINTR) continue;
    fail(MUSTER_ERR_LOST, "cannot reach this node's muster agent: {}", system_message(errno));
  }
  return socket;
}

Fd try_connect_local(View name) {
  const LocalAddress address(name);
  Fd socket = local_socket();
  set_blocking(socket.get(), false);
  if (::connect(socket.get(), address.get(), address.size) == 0) return socket;
  if (errno != EAGAIN) fail(MUSTER_ERR_LOST, "{}", system_message(errno));
  return {};
}

Credentials peer_credentials(const Fd &socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    fail_system("identify a socket's peer");
  }
  return {peer.pid, peer.uid};
}

}  // namespace muster
