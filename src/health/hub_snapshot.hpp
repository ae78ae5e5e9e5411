// The whole step at one moment, put together from the ledger: who has ended, who waits, for whom.
#pragma once

#include "kvs/hub_publish.hpp"
#include "health/hub_reports.hpp"
#include "wire/status.hpp"

namespace muster::core {

// One wait, across all the nodes that have reported it.
struct Stall {
  wire::step::Wait wait;
  std::vector<NodeId> nodes{};
  // The members who have yet to do their part.
  RankSet missing{};
  // It lacks nobody: what will end it is on its way.
  bool is_met = false;
};

struct Picture {
  Picture(const Registry &registry, const Ledger &ledger, const Board &board);

  // Every living rank waits, and no wait can be met by what has happened so far.
  bool is_standstill() const;

  // Nodes that have not answered the latest roll call are marked so.
  wire::status::Step status() const;

  const Registry &registry;
  const Ledger &ledger;

  RankSet ended;
  RankSet living;
  // Of those that have ended: with an error, a signal or their node; and while engaged.
  RankSet failed;
  RankSet lost;
  RankSet unfinalized;

  RankSet joined;
  RankSet engaged;
  RankSet waiting;
  // As of the latest roll call.
  RankSet answered;
  RankSet stopped;
  RankSet blocked;

  // The oldest first.
  std::vector<Stall> stalls;

 private:
  void merge_stalls();
  void find_missing(const Board &board);
  RankSet without_agent() const;
};

}  // namespace muster::core
