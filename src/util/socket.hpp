// Sending and receiving on stream sockets of any family, without ever raising SIGPIPE. Also the
// Unix-domain ("local") sockets through which ranks connect to their agent.
#pragma once

#include <sys/types.h>

#include <span>

#include "util/fd.hpp"

namespace muster {

// One sendmsg(2) of `head` and then `tail`, with a descriptor attached unless it is negative.
ssize_t send_some(int socket, View head, View tail, int attached, int flags);

// One recvmsg(2). A descriptor that was passed with the data is stored in `attached`. If the
// process has no room for it, `was_dropped` is set.
ssize_t receive_some(int socket, std::span<char> buffer, Fd *attached, bool *was_dropped = nullptr);

// One recvmsg(2) on a Unix socket that has SO_PASSCRED. Sets `sender` if it receives anything.
ssize_t receive_with_sender(int socket, std::span<char> buffer, int flags, pid_t &sender);

// These block until all bytes are transferred. They return false if the peer is gone.
[[nodiscard]] bool send_all(int socket, View head, View tail = {});
[[nodiscard]] bool receive_all(int socket, std::span<char> buffer, Fd *attached = nullptr);

std::pair<Fd, Fd> socket_pair();

// Local sockets have abstract names, which need no shared /tmp and leave nothing behind. They have
// no permissions either, so both ends must check the peer's credentials.
Fd local_socket();
Fd bind_local(View name);
void start_listening(const Fd &socket);
// A name is looked up in the network namespace in which `socket` was made.
Fd connect_local(View name, Fd socket = local_socket());
// Connects without blocking, and returns a non-blocking socket. Returns an empty Fd if the
// listener's backlog is full.
Fd try_connect_local(View name);

struct Credentials {
  pid_t pid;
  uid_t uid;
};
Credentials peer_credentials(const Fd &socket);

}  // namespace muster
