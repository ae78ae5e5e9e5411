// The hub's logic: the one place that sees the whole step, and the only one that ends it.
#pragma once

#include "core/board.hpp"
#include "core/registry.hpp"

namespace muster::core {

// srun, or `muster run`.
class Launcher : Pinned {
 public:
  virtual ~Launcher() = default;

  virtual void say(const std::string &line) = 0;
  virtual void end_step(int exit_code) = 0;
};

class Hub : Pinned {
 public:
  Hub(Outside &outside, Launcher &launcher);

  // A node's first message must be its Join. Throws if a message makes no sense.
  void receive(NodeId from, const Message &message);
  void link_closed(NodeId node);

  // Only the first call has any effect.
  void end(int exit_code, const std::string &why);

 private:
  void join(const wire::step::Join &join);
  void abort(NodeId from, const wire::step::Abort &abort);
  void unreachable(NodeId from, const wire::step::Unreachable &report);

  Outside &outside_;
  Launcher &launcher_;
  Registry registry_;
  Board board_;
  std::map<NodeId, Alarm> doubts_;
  bool ended_ = false;
};

}  // namespace muster::core
