#include "health/status_server.hpp"

#include "util/socket.hpp"
#include "util/weak_guard.hpp"
#include "wire/frame.hpp"
#include "wire/status.hpp"

namespace muster::health {
namespace {

constexpr size_t kMostStatusClients = 64;

// The random suffix keeps another user from binding the socket's name first.
Fd listen_for_status(View step) {
  Fd socket =
      bind_local(str_format("{}{}/{}", wire::status::kSocketPrefix, step, to_hex(random_bytes(8))));
  start_listening(socket);
  return socket;
}

// The client sends nothing: connecting is the request.
class StatusProtocol : public io::Protocol {
 public:
  StatusProtocol(io::Client &client,
                 const std::function<void(const StatusServer::Reply &)> &on_request) {
    const StatusServer::Reply reply = guard_.wrap([&client](const Error &error, View status) {
      client.send(wire::frame(error, status.size()) + Bytes(status));
    });
    if (const Error error = catch_error([&] { on_request(reply); })) reply(error, {});
  }

  size_t serve(View input) override { return input.size(); }

 private:
  WeakGuard guard_;
};

}  // namespace

StatusServer::StatusServer(io::Loop &loop, View step, std::function<void(const Reply &)> on_request)
    : server_(loop, listen_for_status(step),
              {.name = "status",
               .longest_request = 1,
               .most_clients = kMostStatusClients,
               .is_essential = false},
              [on_request = std::move(on_request)](io::Connection &connection) {
                return std::make_unique<StatusProtocol>(connection, on_request);
              }) {}

}  // namespace muster::health
