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

class StatusProtocol : public io::Protocol {
 public:
  StatusProtocol(io::Client &client, StatusServer::OnRequest on_request)
      : client_(client), on_request_(std::move(on_request)) {
    ask(std::nullopt);
  }

  size_t serve(View input) override {
    if (!input.empty() && !std::exchange(has_asked_for_stacks_, true))
      ask(wire::decode<wire::stacks::Depth>(input));
    return input.size();
  }

 private:
  void ask(std::optional<wire::stacks::Depth> depth) {
    const StatusServer::Reply reply = guard_.wrap([this](const Error &error, View answer) {
      client_.send(wire::frame(error, answer.size()) + Bytes(answer));
    });
    if (const Error error = catch_error([&] { on_request_(depth, reply); })) reply(error, {});
  }

  io::Client &client_;
  StatusServer::OnRequest on_request_;
  bool has_asked_for_stacks_ = false;
  WeakGuard guard_;
};

}  // namespace

StatusServer::StatusServer(io::Loop &loop, View step, OnRequest on_request)
    : server_(loop, listen_for_status(step),
              {.name = "status",
               .longest_request = 1,
               .most_clients = kMostStatusClients,
               .is_essential = false},
              [on_request = std::move(on_request)](io::Connection &connection) {
                return std::make_unique<StatusProtocol>(connection, on_request);
              }) {}

}  // namespace muster::health
