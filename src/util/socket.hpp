// What stream sockets of any family share: sending and receiving without ever raising SIGPIPE.
// Then the local sockets on which ranks meet their agent.
#pragma once

#include <sys/types.h>

#include <span>

#include "util/fd.hpp"

namespace muster {

// One sendmsg(2) of `head` and then `tail`, with a descriptor attached unless it is negative.
ssize_t send_some(int socket, View head, View tail, int attached, int flags);

// One recvmsg(2). A descriptor that came along lands in `attached`.
ssize_t receive_some(int socket, std::span<char> buffer, Fd *attached);

// Blocking forms. False means that the peer is gone.
[[nodiscard]] bool send_all(int socket, View head, View tail = {});
[[nodiscard]] bool receive_all(int socket, std::span<char> buffer, Fd *attached = nullptr);

std::pair<Fd, Fd> socket_pair();

// Local sockets have abstract names, which need no shared /tmp and leave nothing behind. They have
// no permissions either, so both ends must check who the other is.
Fd bind_local(View name);
void start_listening(const Fd &socket);
Fd connect_local(View name);
// A socket that does not block. There is none if the listener's queue is full.
Fd try_connect_local(View name);

struct Credentials {
  pid_t pid;
  uid_t uid;
};
Credentials peer_credentials(const Fd &socket);

}  // namespace muster
