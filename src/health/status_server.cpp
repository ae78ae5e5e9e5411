#include "health/status_server.hpp"

#include <unistd.h>

#include "io/stream.hpp"
#include "util/socket.hpp"
#include "util/weak_guard.hpp"
#include "wire/frame.hpp"
#include "wire/status.hpp"

namespace muster::io {
namespace {

constexpr size_t kMostCallers = 64;

// The random word keeps anyone from taking the name first.
Fd listen_for(View step) {
  Fd socket =
      bind_local(str_format("{}{}/{}", wire::status::kSocketPrefix, step, to_hex(random_bytes(8))));
  start_listening(socket);
  return socket;
}

}  // namespace

// Lasts until the other end hangs up.
class StatusServer::Caller : Stream::Handler {
 public:
  Caller(StatusServer &desk, Fd socket)
      : status_server_(desk), stream_(desk.loop_, std::move(socket), *this, 1) {}

  Reply replier() {
    return guard_.wrap([this](const Error &error, View status) {
      stream_.write(wire::frame(error, status.size()) + Bytes(status));
    });
  }

 private:
  void on_progress() override { stream_.consume(stream_.input().size()); }

  void on_closed(int /*error*/) override {
    auto &callers = status_server_.callers_;
    const auto self = std::find_if(callers.begin(), callers.end(),
                                   [this](const auto &caller) { return caller.get() == this; });
    status_server_.loop_.retire(std::move(*self));
    callers.erase(self);
  }

  StatusServer &status_server_;
  Stream stream_;
  WeakGuard guard_;
};

StatusServer::StatusServer(Loop &loop, View step, std::function<void(const Reply &)> on_question)
    : loop_(loop),
      on_question_(std::move(on_question)),
      listener_(
          loop, listen_for(step), [this](Fd socket) { accept(std::move(socket)); },
          [](const Error &) {}) {}

StatusServer::~StatusServer() = default;

// Nothing that goes wrong here is a reason to harm the step.
void StatusServer::accept(Fd socket) {
  catch_error([&] {
    const uid_t uid = peer_credentials(socket).uid;
    if ((uid != ::geteuid() && uid != 0) || callers_.size() >= kMostCallers) return;
    const Reply reply =
        callers_.emplace_back(std::make_unique<Caller>(*this, std::move(socket)))->replier();
    if (const Error error = catch_error([&] { on_question_(reply); })) reply(error, {});
  });
}

}  // namespace muster::io
