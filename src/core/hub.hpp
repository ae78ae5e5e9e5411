// The hub's logic: the one place that sees the whole step, and the only one that ends it.
#pragma once

#include "base/settings.hpp"
#include "core/board.hpp"
#include "core/ledger.hpp"
#include "core/survey.hpp"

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
  Hub(Outside &outside, Launcher &launcher, Settings settings = {});

  // A node's first message must be its Join. Throws if a message makes no sense.
  void receive(NodeId from, const Message &message);
  void link_closed(NodeId node);

  // Only the first call has any effect.
  void end(int exit_code, const std::string &why);

 private:
  void join(const wire::step::Join &join);
  void depart(NodeId node, Registry::State state);
  void abort(NodeId from, const wire::step::Abort &abort);
  void unreachable(NodeId from, const wire::step::Unreachable &report);
  void review_soon();
  void review();
  void give_verdict(const Ledger::Stall &stall, const Ledger::Cause &cause);
  std::string describe(const Ledger::Stall &stall, Duration age) const;

  Settings settings_;
  Outside &outside_;
  Launcher &launcher_;
  Registry registry_;
  Board board_;
  Ledger ledger_{registry_};
  Survey survey_{outside_, registry_, [this](const std::string &line) { launcher_.say(line); }};
  Alarm review_;
  std::map<wire::step::WaitId, Duration> next_warnings_;
  bool has_given_verdict_ = false;
  std::map<NodeId, Alarm> doubts_;
  bool ended_ = false;
};

}  // namespace muster::core
