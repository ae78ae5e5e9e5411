// A TCP port open to the network. Connections wait here, few and briefly, until they have proved
// that they belong to the step; the others are dropped without a word.
#pragma once

#include <list>

#include "overlay/link.hpp"
#include "io/listener.hpp"

namespace muster::io {

class Gate : Pinned {
 public:
  // `on_link` must give the link its events.
  Gate(Loop &loop, Fd listener, View secret, std::function<void(std::unique_ptr<Link>)> on_link,
       std::function<void(const Fault &)> on_starved);

 private:
  using Strangers = std::list<std::unique_ptr<Link>>;

  void make_room();
  void admit(Fd socket);
  std::unique_ptr<Link> take(Strangers::iterator stranger);
  void drop(Strangers::iterator stranger);

  Loop &loop_;
  Bytes secret_;
  std::function<void(std::unique_ptr<Link>)> on_link_;
  Strangers strangers_;
  Listener listener_;
};

}  // namespace muster::io
