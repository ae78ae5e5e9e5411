#include "health/status_server.hpp"

#include "util/socket.hpp"
#include "util/weak_guard.hpp"
#include "wire/frame.hpp"

namespace muster::health {
namespace {

constexpr size_t kMostStatusClients = 64;
constexpr size_t kLongestStatusRequest = 1024;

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
    ask({});
  }

  size_t serve(View input) override {
    const std::optional<View> request = wire::peek_frame(input, kLongestStatusRequest);
    if (!request) return 0;
    if (!std::exchange(has_had_request_, true)) ask(wire::decode<wire::status::Request>(*request));
    return wire::kFrameHeader + request->size();
  }

 private:
  void ask(const wire::status::Request &request) {
    const StatusServer::Reply reply = guard_.wrap([this](const Error &error, View answer) {
      client_.send(wire::frame(error, answer.size()) + Bytes(answer));
    });
    if (const Error error = catch_error([&] { on_request_(request, reply); })) reply(error, {});
  }

  io::Client &client_;
  StatusServer::OnRequest on_request_;
  bool has_had_request_ = false;
  WeakGuard guard_;
};

}  // namespace

StatusServer::StatusServer(io::Loop &loop, View step, OnRequest on_request)
    : server_(loop, listen_for_status(step),
              {.name = "status",
               .longest_request = wire::kFrameHeader + kLongestStatusRequest,
               .most_clients = kMostStatusClients,
               .is_essential = false},
              [on_request = std::move(on_request)](io::Connection &connection) {
                return std::make_unique<StatusProtocol>(connection, on_request);
              }) {}

}  // namespace muster::health
