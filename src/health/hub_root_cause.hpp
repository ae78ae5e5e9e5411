// Decides whether a wait can still complete, and if not, which rank to blame.
#pragma once

#include "health/hub_snapshot.hpp"

namespace muster::health {

struct Cause {
  std::string text;
  int exit_code = 1;
  // False if the blamed rank never used muster, PMI or PMIx.
  bool has_joined = true;
};

// The ranks that the wait needs and that have exited or left its group. If there are any, the wait
// can never complete, however stale the snapshot is.
RankSet exited_members(const Snapshot &snapshot, const PendingWait &pending);

// For a wait on direct rank-to-rank links: the exited ranks that it needs, even those that exited
// with 0. Valid only after a poll, because the wait may have completed since it was reported, and
// so have let those ranks exit.
RankSet exited_peers(const Snapshot &snapshot, const PendingWait &pending);

// For a wait that any one rank can satisfy, such as a fetch: the exited ranks that could have
// satisfied it, if no running rank can. Valid only in a deadlock that a poll has confirmed.
RankSet exited_publishers(const Snapshot &snapshot, const PendingWait &pending);

// Whether the rank was lost with its node, or was killed by a signal that suggests a failure of its
// own, and not a reaction to another rank's failure.
bool has_crashed(const ReportStore::ExitRecord &exit);

// Picks the likeliest first cause among `suspects`, which must not be empty.
Cause root_cause(const Snapshot &snapshot, const RankSet &suspects);

}  // namespace muster::health
