#include "overlay/link_acceptor.hpp"

#include "util/log.hpp"

namespace muster::overlay {
namespace {

// Beyond this many unauthenticated connections the oldest is closed, so idle connections cannot
// lock an agent out. A connection whose hello has a valid MAC is never closed to make room: its
// peer may already consider the link established, and would not reconnect.
constexpr ptrdiff_t kMostPending = 512;

}  // namespace

LinkAcceptor::LinkAcceptor(io::Loop &loop, Fd listener, View secret,
                           std::function<void(std::unique_ptr<Link>)> on_link,
                           std::function<void(const Error &)> on_accept_error)
    : loop_(loop),
      secret_(secret),
      on_link_(std::move(on_link)),
      listener_(
          loop, std::move(listener), [this](Fd socket) { admit(std::move(socket)); },
          [this, on_accept_error = std::move(on_accept_error)](const Error &error) {
            if (pending_.empty()) on_accept_error(error);
            for (auto next = pending_.begin(); next != pending_.end();) {
              if (const auto pending = next++; !(*pending)->has_valid_mac()) drop(pending);
            }
          }) {}

void LinkAcceptor::make_room() {
  const auto lacks_mac = [](const auto &link) { return !link->has_valid_mac(); };
  if (std::ssize(pending_) >= kMostPending &&
      std::count_if(pending_.begin(), pending_.end(), lacks_mac) >= kMostPending) {
    drop(std::find_if(pending_.begin(), pending_.end(), lacks_mac));
  }
}

void LinkAcceptor::admit(Fd socket) {
  make_room();
  const std::optional<Address> peer = is_logging() ? peer_address(socket.get()) : std::nullopt;
  const auto pending = pending_.emplace(pending_.end());
  *pending = std::make_unique<Link>(
      loop_, std::move(socket), secret_,
      Link::Events{.on_closed =
                       [this, pending, peer](const Error &error) {
                         log_event("refused a connection from {}: {}",
                                   peer ? peer->host : "an unknown address", error.message);
                         drop(pending);
                       },
                   .on_trusted = [this, pending] { on_link_(take(pending)); }});
}

std::unique_ptr<Link> LinkAcceptor::take(PendingLinks::iterator pending) {
  std::unique_ptr<Link> link = std::move(*pending);
  pending_.erase(pending);
  return link;
}

void LinkAcceptor::drop(PendingLinks::iterator pending) {
  (*pending)->close();
  loop_.retire(take(pending));
}

}  // namespace muster::overlay
