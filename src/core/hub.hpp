// The hub's logic: the one place that sees the whole step, and the only one that ends it.
#pragma once

#include "health/hub_policy.hpp"
#include "netselect/hub_coordinator.hpp"
#include "proto/torch/hub_store.hpp"

namespace muster::core {

class Hub : Pinned {
 public:
  // `hosts` are the step's nodes, in any order, if the launcher knows them.
  Hub(Outside &outside, Launcher &launcher, Settings settings = {},
      std::vector<std::string> hosts = {});

  // A node's first message must be its Join. Throws if a message makes no sense.
  void receive(NodeId from, const Message &message);
  void link_closed(NodeId node, Ledger::Loss loss = Ledger::Loss::agent_gone);

  // Calls back with an encoded status::Step, after a roll call.
  void report_status(std::function<void(View)> done);

  // Only the first call has any effect.
  void end(int exit_code, const std::string &why) { judge_.end(exit_code, why); }
  // The launcher is done with the step.
  void adjourn();

 private:
  void join(const wire::step::Join &join);
  void depart(NodeId node, Registry::State state);
  void ask(NodeId from, const wire::step::Ask &ask);
  void unreachable(NodeId from, const wire::step::Unreachable &report);
  Picture look() const { return {registry_, ledger_, board_}; }

  Settings settings_;
  Outside &outside_;
  Launcher &launcher_;
  Time started_;
  Registry registry_;
  Board board_;
  TorchKeeper torch_{outside_};
  Ledger ledger_{registry_};
  Survey survey_{outside_, registry_, [this](const std::string &line) { launcher_.say(line); }};
  RollCall roll_call_{outside_, registry_, ledger_};
  Judge judge_{settings_, outside_, launcher_, ledger_, roll_call_, [this] { return look(); }};
  std::map<NodeId, Alarm> doubts_;
};

}  // namespace muster::core
