// The hub's picture of the ranks, put together from the nodes' reports, and the words for it.
#pragma once

#include <map>

#include "core/registry.hpp"

namespace muster::core {

class Ledger : Pinned {
 public:
  // One wait, across all the nodes that have reported it.
  struct Stall {
    wire::step::Wait wait;
    std::vector<NodeId> nodes;
  };

  // Why a wait can never end.
  struct Cause {
    std::string text;
    int exit_code = 1;
  };

  explicit Ledger(const Registry &registry) : registry_(registry) {}

  void record(NodeId node, const wire::step::Report &report);
  // The node's agent is gone; any of its ranks that had not ended are lost with it.
  void node_gone(NodeId node);

  bool has_waits() const { return !waits_.empty(); }
  std::vector<Stall> stalls() const;

  std::optional<Cause> cause_of(const Stall &stall) const;

  // "2 of 1024 ranks: 4 on n2 (never joined), 9 on n3 (joined, not waiting)".
  std::string awaited_by(const Stall &stall) const;

 private:
  struct Fate {
    NodeId node = 0;
    std::optional<int32_t> status;
    bool lost = false;
    size_t order = 0;

    bool is_failure() const { return lost || status.value_or(0) != 0; }
  };

  struct Departures {
    std::map<Rank, uint64_t> rounds;
  };

  void end(Rank rank, Fate fate);
  RankSet all_waiting() const;
  RankSet deserters(const wire::step::Wait &wait) const;
  Cause blame(const RankSet &suspects) const;
  NodeId node_of(Rank rank) const;

  const Registry &registry_;
  RankSet joined_;
  RankSet ended_;
  RankSet failed_;
  std::map<Rank, Fate> fates_;
  std::map<GroupId, Departures> departures_;
  std::map<NodeId, std::vector<wire::step::Wait>> waits_;
};

}  // namespace muster::core
