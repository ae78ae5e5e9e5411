#include "health/status_server.hpp"

#include <unistd.h>

#include "util/weak_guard.hpp"
#include "util/socket.hpp"
#include "io/stream.hpp"
#include "wire/frame.hpp"
#include "wire/status.hpp"

namespace muster::io {
namespace {

constexpr size_t kMostCallers = 64;

// The random word keeps anyone from taking the name first.
Fd listen_for(View step) {
  Fd socket =
      bind_local(sprint("{}{}/{}", wire::status::kDeskPrefix, step, to_hex(random_bytes(8))));
  start_listening(socket);
  return socket;
}

}  // namespace

// Lasts until the other end hangs up.
class Desk::Caller : Stream::Handler {
 public:
  Caller(Desk &desk, Fd socket) : desk_(desk), stream_(desk.loop_, std::move(socket), *this, 1) {}

  Reply replier() {
    return lifetime_.guard([this](const Fault &fault, View status) {
      stream_.write(wire::frame(fault, status.size()) + Bytes(status));
    });
  }

 private:
  void on_progress() override { stream_.consume(stream_.input().size()); }

  void on_closed(int /*error*/) override {
    auto &callers = desk_.callers_;
    const auto self = std::find_if(callers.begin(), callers.end(),
                                   [this](const auto &caller) { return caller.get() == this; });
    desk_.loop_.retire(std::move(*self));
    callers.erase(self);
  }

  Desk &desk_;
  Stream stream_;
  Lifetime lifetime_;
};

Desk::Desk(Loop &loop, View step, std::function<void(const Reply &)> on_question)
    : loop_(loop),
      on_question_(std::move(on_question)),
      listener_(
          loop, listen_for(step), [this](Fd socket) { accept(std::move(socket)); },
          [](const Fault &) {}) {}

Desk::~Desk() = default;

// Nothing that goes wrong here is a reason to harm the step.
void Desk::accept(Fd socket) {
  attempt([&] {
    const uid_t uid = peer_credentials(socket).uid;
    if ((uid != ::geteuid() && uid != 0) || callers_.size() >= kMostCallers) return;
    const Reply reply =
        callers_.emplace_back(std::make_unique<Caller>(*this, std::move(socket)))->replier();
    if (const Fault fault = attempt([&] { on_question_(reply); })) reply(fault, {});
  });
}

}  // namespace muster::io
