// A TCP port open to the network. Connections wait here, few and briefly, until they have proved
// that they belong to the step; the others are dropped without a word.
#pragma once

#include <list>

#include "io/listener.hpp"
#include "overlay/link.hpp"

namespace muster::overlay {

class LinkAcceptor : NonCopyable {
 public:
  // `on_link` must give the link its events.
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
