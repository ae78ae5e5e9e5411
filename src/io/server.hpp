// Serves a protocol to local clients, on a Unix socket or a loopback port. No client authenticates:
// the kernel says who it is, and only the job's user gets in, or on a Unix socket root too.
#pragma once

#include <list>

#include "io/listener.hpp"
#include "io/protocol.hpp"
#include "io/stream.hpp"
#include "util/weak_guard.hpp"

namespace muster::io {

class Server;

// Feeds a protocol the requests of one client. A client that does not read its replies is served no
// further, and so costs only itself.
class Connection : public Client, Stream::Handler {
 public:
  Connection(Server &server, Fd socket, pid_t pid);

  // 0 on a loopback port.
  pid_t pid() const { return pid_; }

  // Serves what has arrived, unless this is the connection that is being served. It may close.
  void serve_pending();

  using Client::send;
  void send(View head, SharedBytes tail, Fd attached) override;
  void hang_up() override { stream_.finish(); }

 private:
  friend class Server;

  void on_progress() override;
  void on_closed(int error_number) override;

  Server &server_;
  pid_t pid_;
  std::list<std::unique_ptr<Connection>>::iterator place_;
  bool is_serving_ = false;
  Stream stream_;
  std::unique_ptr<Protocol> protocol_;
  WeakGuard guard_;
};

class Server : NonCopyable {
 public:
  struct Options {
    // For the log.
    View name;
    size_t longest_request;
    size_t most_clients = SIZE_MAX;
    Stream::Reading reading = Stream::Reading::immediate;
    // Whether the daemon fails if it has no descriptor left for a client.
    bool is_essential = true;
  };

  // Throws to refuse the client.
  using MakeProtocol = std::function<std::unique_ptr<Protocol>(Connection &)>;

  // On a Unix socket that listens already.
  Server(Loop &loop, Fd listener, Options options, MakeProtocol make_protocol);
  // On a new loopback port.
  Server(Loop &loop, Options options, MakeProtocol make_protocol);

  uint16_t port() const { return port_; }

  // Serves all that has arrived, now.
  void serve_pending();

 private:
  friend class Connection;

  void listen(Fd listener);
  void accept(Fd socket);
  std::optional<pid_t> admit(const Fd &socket) const;

  Loop &loop_;
  Options options_;
  MakeProtocol make_protocol_;
  // 0 on a Unix socket.
  uint16_t port_ = 0;
  std::list<std::unique_ptr<Connection>> connections_;
  std::optional<Listener> listener_;
};

}  // namespace muster::io
