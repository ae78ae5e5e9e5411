#include "io/server.hpp"

#include <unistd.h>

#include "util/log.hpp"
#include "util/peer_owner.hpp"
#include "util/socket.hpp"
#include "util/tcp.hpp"

namespace muster::io {

Connection::Connection(Server &server, Fd socket, pid_t pid)
    : server_(server),
      pid_(pid),
      stream_(server.loop_, std::move(socket), *this, server.options_.longest_request,
              server.options_.reading) {}

void Connection::serve_pending() {
  if (!is_serving_) stream_.catch_up();
}

void Connection::acknowledge() {
  if (server_.port_ != 0) acknowledge_now(stream_.socket());
}

void Connection::track_senders(bool is_on) {
  if (server_.port_ == 0) stream_.track_senders(is_on);
}

pid_t Connection::process(pid_t task) const {
  return server_.port_ == 0 ? sender() : peer_process(stream_.socket(), task);
}

void Connection::on_progress() {
  is_serving_ = true;
  const Error error = catch_error([&] {
    while (stream_.is_open() && stream_.flushed() && !stream_.input().empty()) {
      const size_t used = protocol_->serve(stream_.input());
      if (used == 0) break;
      stream_.consume(used);
    }
  });
  is_serving_ = false;
  if (!error) return;
  log_event("closed the connection of a {} client: {}", server_.options_.name, error.message);
  on_closed(0);
}

void Connection::send(View head, SharedBytes tail, Fd attached) {
  stream_.write(head, std::move(tail), std::move(attached));
  if (is_serving_ || stream_.input().empty()) return;
  // The next request was waiting for this reply.
  server_.loop_.post(guard_.wrap([this] { on_progress(); }));
}

void Connection::on_closed(int error_number) {
  if (error_number != 0) {
    log_event("lost a {} client: {}", server_.options_.name, system_message(error_number));
  }
  stream_.close();
  if (protocol_) protocol_->on_closed();
  protocol_.reset();
  server_.loop_.retire(std::move(*place_));
  server_.connections_.erase(place_);
}

Server::Server(Loop &loop, Fd listener, Options options, MakeProtocol make_protocol)
    : loop_(loop), options_(options), make_protocol_(std::move(make_protocol)) {
  listen(std::move(listener));
}

Server::Server(Loop &loop, Options options, MakeProtocol make_protocol)
    : loop_(loop), options_(options), make_protocol_(std::move(make_protocol)) {
  Fd listener = listen_tcp("127.0.0.1", {});
  port_ = local_address(listener.get()).port;
  listen(std::move(listener));
}

void Server::listen(Fd listener) {
  listener_.emplace(
      loop_, std::move(listener), [this](Fd socket) { accept(std::move(socket)); },
      [this](const Error &error) {
        if (options_.is_essential) throw Exception(error);
        log_event("the {} server {}", options_.name, error.message);
      });
}

// Serving a connection can close it.
void Server::serve_pending() {
  for (auto next = connections_.begin(); next != connections_.end();) (*next++)->serve_pending();
}

// Returns the client's pid, 0 if the pid is unknown, or nothing if the client is refused.
std::optional<pid_t> Server::admit(const Fd &socket) const {
  if (connections_.size() >= options_.most_clients) {
    log_event("refused a {} client: there are {} already", options_.name, connections_.size());
    return std::nullopt;
  }
  if (port_ != 0) {
    const std::optional<uid_t> owner = peer_owner(socket.get());
    if (owner == ::geteuid()) return 0;
    log_event("refused a {} client: {}", options_.name,
              owner ? str_format("it belongs to uid {}", *owner) : "it has closed already");
    return std::nullopt;
  }
  const Credentials peer = peer_credentials(socket);
  if (peer.uid == ::geteuid() || peer.uid == 0) return peer.pid;
  log_event("refused a {} client: it belongs to uid {}", options_.name, peer.uid);
  return std::nullopt;
}

void Server::accept(Fd socket) {
  const std::optional<pid_t> pid = admit(socket);
  if (!pid) return;
  if (port_ != 0) set_no_delay(socket.get());
  Connection &connection =
      *connections_.emplace_back(std::make_unique<Connection>(*this, std::move(socket), *pid));
  connection.place_ = std::prev(connections_.end());
  if (const Error error = catch_error([&] { connection.protocol_ = make_protocol_(connection); })) {
    log_event("refused a {} client: {}", options_.name, error.message);
    return connection.on_closed(0);
  }
  // The first request is nearly always there already.
  connection.serve_pending();
}

}  // namespace muster::io
