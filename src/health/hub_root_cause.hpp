// Decides whether a wait can still complete, and if not, which rank to blame.
#pragma once

#include "health/hub_snapshot.hpp"

namespace muster::health {

struct Cause {
  std::string text;
  int exit_code = 1;
  // False if the blamed rank never used muster, PMI or PMIx.
  bool has_joined = true;
  std::optional<Rank> rank{};
  // For the report: "rank", "abort", "node", "timeout" or "launch".
  View kind = "rank";
};

// The ranks that the wait needs and that have exited or left its group. If there are any, the wait
// can never complete, however stale the snapshot is.
RankSet exited_members(const Snapshot &snapshot, const PendingWait &pending);

// For a wait on direct rank-to-rank links: the exited ranks that it needs, even those that exited
// with 0. Valid only after a poll, because the wait may have completed since it was reported, and
// so have let those ranks exit. Likewise for a framework's start-up.
RankSet exited_peers(const Snapshot &snapshot, const PendingWait &pending);

// For a wait that any one rank can satisfy, such as a fetch: the exited ranks that could have
// satisfied it, if no running rank can. Valid only in a deadlock that a poll has confirmed.
RankSet exited_publishers(const Snapshot &snapshot, const PendingWait &pending);

// For a program that has ended.
Cause describe_departure(const Snapshot &snapshot, const ReportStore::DepartureRecord &departure);

// When the rank aborted, or lost its connection, or else exited. It must have done one of those.
Moment moment_of(const Snapshot &snapshot, Rank rank);

// Blames the rank that failed first, among `suspects`, which must not be empty. A rank that has not
// failed is blamed only if none has, or if it is among `early`. Also names the other broken or
// aborted suspects.
Cause root_cause(const Snapshot &snapshot, const RankSet &suspects, const RankSet &early = {});

std::string host_of(const step::NodeTable &nodes, Rank rank);

// "rank 2", or "ranks 0-1,3".
std::string named(const RankSet &ranks);

// "ranks 0-1 have waited 30 s in MPI_Barrier".
std::string describe_waiting(const RankSet &ranks, Duration age, View call);

}  // namespace muster::health
