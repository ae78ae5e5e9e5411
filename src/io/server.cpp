#include "io/server.hpp"

#include <unistd.h>

#include "io/peer_uid.hpp"
#include "io/stream.hpp"
#include "util/tcp.hpp"
#include "util/weak_guard.hpp"

namespace muster::agent {

class Door::Visit : public dialect::Caller, io::Stream::Handler {
 public:
  using Place = std::list<std::unique_ptr<Visit>>::iterator;

  Visit(Door &door, Place place, Fd socket)
      : door_(door),
        place_(place),
        stream_(door.loop_, std::move(socket), *this, door.longest_request_),
        protocol_(door.make_dialect_(*this)) {}

  void send(View bytes) override {
    stream_.write(bytes);
    // The next request may have been waiting for this reply.
    if (!stream_.input().empty()) door_.loop_.post(guard_.wrap([this] { on_progress(); }));
  }

  void hang_up() override { stream_.finish(); }

  void catch_up() { stream_.catch_up(); }

 private:
  void on_progress() override {
    if (catch_error([this] { serve(); })) on_closed(EPROTO);
  }

  void serve() {
    while (stream_.is_open() && stream_.flushed() && !stream_.input().empty()) {
      const size_t used = protocol_->serve(stream_.input());
      if (used == 0) return;
      stream_.consume(used);
    }
  }

  void on_closed(int /*error*/) override {
    stream_.close();
    protocol_.reset();
    door_.loop_.retire(std::move(*place_));
    door_.visits_.erase(place_);
  }

  Door &door_;
  Place place_;
  io::Stream stream_;
  std::unique_ptr<dialect::Protocol> protocol_;
  WeakGuard guard_;
};

Door::Door(io::Loop &loop, size_t longest_request, MakeDialect make_dialect)
    : loop_(loop), longest_request_(longest_request), make_dialect_(std::move(make_dialect)) {
  Fd socket = listen_tcp("127.0.0.1", {});
  port_ = local_address(socket.get()).port;
  listener_.emplace(
      loop, std::move(socket), [this](Fd caller) { accept(std::move(caller)); },
      [](const Error &error) { throw Exception(error); });
}

Door::~Door() = default;

// Serving a visit can end it.
void Door::catch_up() {
  for (auto next = visits_.begin(); next != visits_.end();) (*next++)->catch_up();
}

void Door::accept(Fd socket) {
  if (peer_owner(socket) != ::geteuid()) return;
  set_no_delay(socket.get());
  const auto place = visits_.emplace(visits_.end());
  *place = std::make_unique<Visit>(*this, place, std::move(socket));
}

}  // namespace muster::agent
