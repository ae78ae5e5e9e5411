// Serves a protocol to local clients, on a Unix socket or a loopback port. Clients present no
// credentials: the kernel supplies each client's uid. Only the job's user is accepted, and on a
// Unix socket also root.
#pragma once

#include <list>

#include "io/listener.hpp"
#include "io/protocol.hpp"
#include "io/stream.hpp"
#include "util/weak_guard.hpp"

namespace muster::io {

class Server;

// Passes one client's requests to a protocol. While a client does not read its replies, its further
// requests are not served, so it stalls only itself.
class Connection : public Client, Stream::Handler {
 public:
  Connection(Server &server, Fd socket, pid_t pid);

  // The client's pid, or 0 on a loopback port.
  pid_t pid() const { return pid_; }

  using Client::send;
  void send(View head, SharedBytes tail, Fd attached) override;
  void hang_up() override { stream_.finish(); }
  void acknowledge() override;
  void serve_pending() override;
  void track_senders(bool is_on) override;
  pid_t sender() const override { return stream_.sender(); }
  pid_t process(pid_t task) const override;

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
    // The kind of client, for the log.
    View name;
    size_t longest_request;
    size_t most_clients = SIZE_MAX;
    Stream::Reading reading = Stream::Reading::immediate;
    // Whether running out of descriptors in accept() is fatal to the daemon.
    bool is_essential = true;
  };

  // Throws to refuse the client.
  using MakeProtocol = std::function<std::unique_ptr<Protocol>(Connection &)>;

  // Serves a Unix socket that is already listening.
  Server(Loop &loop, Fd listener, Options options, MakeProtocol make_protocol);
  // Listens on a new loopback port.
  Server(Loop &loop, Options options, MakeProtocol make_protocol);

  uint16_t port() const { return port_; }
  bool has_clients() const { return !connections_.empty(); }

  // Serves the requests that have arrived on all connections, without waiting for the event loop.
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
