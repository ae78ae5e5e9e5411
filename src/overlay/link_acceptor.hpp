// Accepts links on a TCP port that is open to the network, and authenticates them with the step's
// secret. Unauthenticated connections are limited in number and in time. One that fails to
// authenticate is closed with no reply.
#pragma once

#include <list>

#include "io/listener.hpp"
#include "overlay/link.hpp"

namespace muster::overlay {

class LinkAcceptor : NonCopyable {
 public:
  // `on_link` gets each authenticated link, and must call its set_events().
  LinkAcceptor(io::Loop &loop, Fd listener, View secret,
               std::function<void(std::unique_ptr<Link>)> on_link,
               std::function<void(const Error &)> on_accept_error);

 private:
  using PendingLinks = std::list<std::unique_ptr<Link>>;

  void make_room();
  void admit(Fd socket);
  std::unique_ptr<Link> take(PendingLinks::iterator pending);
  void drop(PendingLinks::iterator pending);

  io::Loop &loop_;
  Bytes secret_;
  std::function<void(std::unique_ptr<Link>)> on_link_;
  PendingLinks pending_;
  io::Listener listener_;
};

}  // namespace muster::overlay
