#include "overlay/link_acceptor.hpp"

namespace muster::io {
namespace {

// Past this the oldest gives way, so silent connections cannot keep an agent out. One that is
// vouched for never does: its dialer may already count on the link, and would not dial again.
constexpr ptrdiff_t kMostStrangers = 512;

}  // namespace

Gate::Gate(Loop &loop, Fd listener, View secret, std::function<void(std::unique_ptr<Link>)> on_link,
           std::function<void(const Fault &)> on_starved)
    : loop_(loop),
      secret_(secret),
      on_link_(std::move(on_link)),
      listener_(
          loop, std::move(listener), [this](Fd socket) { admit(std::move(socket)); },
          [this, on_starved = std::move(on_starved)](const Fault &fault) {
            if (strangers_.empty()) on_starved(fault);
            for (auto next = strangers_.begin(); next != strangers_.end();) {
              if (const auto stranger = next++; !(*stranger)->vouched_for()) drop(stranger);
            }
          }) {}

void Gate::make_room() {
  const auto is_unknown = [](const auto &link) { return !link->vouched_for(); };
  if (std::ssize(strangers_) >= kMostStrangers &&
      std::count_if(strangers_.begin(), strangers_.end(), is_unknown) >= kMostStrangers) {
    drop(std::find_if(strangers_.begin(), strangers_.end(), is_unknown));
  }
}

void Gate::admit(Fd socket) {
  make_room();
  const auto stranger = strangers_.emplace(strangers_.end());
  *stranger = std::make_unique<Link>(
      loop_, std::move(socket), secret_,
      Link::Events{.on_closed = [this, stranger](const Fault &) { drop(stranger); },
                   .on_trusted = [this, stranger] { on_link_(take(stranger)); }});
}

std::unique_ptr<Link> Gate::take(Strangers::iterator stranger) {
  std::unique_ptr<Link> link = std::move(*stranger);
  strangers_.erase(stranger);
  return link;
}

void Gate::drop(Strangers::iterator stranger) {
  (*stranger)->close();
  loop_.retire(take(stranger));
}

}  // namespace muster::io
