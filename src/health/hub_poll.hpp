// Has every agent report afresh, and say how its ranks stand. The ledger keeps the answers.
#pragma once

#include <set>

#include "health/hub_reports.hpp"

namespace muster::core {

class RollCall : Pinned {
 public:
  using Done = std::function<void()>;

  RollCall(Outside &outside, const Registry &registry, Ledger &ledger)
      : outside_(outside), registry_(registry), ledger_(ledger) {}

  // Calls back, never at once, when the agents have answered a call made no earlier than now, or
  // the rest have had their time.
  void take(Done done);

  void receive(NodeId from, const wire::step::Present &present);
  void node_gone(NodeId node);

 private:
  void begin();
  void finish();

  Outside &outside_;
  const Registry &registry_;
  Ledger &ledger_;
  uint64_t serial_ = 0;
  std::set<NodeId> awaited_;
  std::vector<Done> current_;
  std::vector<Done> next_;
  Alarm deadline_;
};

}  // namespace muster::core
