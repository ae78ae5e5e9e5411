// The whole step at one moment, put together from the ledger: who has ended, who waits, for whom.
#pragma once

#include "health/hub_reports.hpp"
#include "wire/status.hpp"

namespace muster::health {

// One wait, across all the nodes that have reported it.
struct PendingWait {
  Wait wait;
  std::vector<NodeId> nodes{};
  // The members who have yet to do their part.
  RankSet missing{};
  // It lacks nobody: what will end it is on its way.
  bool is_met = false;
};

// Whether the hub has a published key, which starts with its KeySpace.
using IsPublished = std::function<bool(View key)>;

struct Snapshot {
  Snapshot(const step::NodeTable &nodes, const ReportStore &reports,
           const IsPublished &is_published);

  // Every living rank waits, and no wait can be met by what has happened so far.
  bool is_deadlock() const;

  // Nodes that have not answered the latest roll call are marked so.
  wire::status::Step status() const;

  const step::NodeTable &nodes;
  const ReportStore &reports;

  RankSet ended;
  RankSet living;
  // Of those that have ended: with an error, a signal or their node; and while engaged.
  RankSet failed;
  RankSet lost;
  RankSet unfinalized;

  RankSet joined;
  RankSet active;
  RankSet waiting;
  // As of the latest roll call.
  RankSet answered;
  RankSet stopped;
  RankSet blocked;

  // The oldest first.
  std::vector<PendingWait> waits;

 private:
  void merge_waits();
  void find_missing(const IsPublished &is_published);
  RankSet without_agent() const;
};

}  // namespace muster::health
