// Whether a wait can still end, and if not, whose doing that is.
#pragma once

#include "health/hub_snapshot.hpp"

namespace muster::health {

struct Cause {
  std::string text;
  int exit_code = 1;
  // False if it is a rank that never used muster, PMI or PMIx.
  bool has_joined = true;
};

// The ranks that the wait needs and that are gone for good. However stale the picture, if there is
// one the wait can never end.
RankSet exited_members(const Snapshot &snapshot, const PendingWait &pending);

// The same for a wait on the ranks' own links, and ranks that ended well. This holds only after a
// roll call: the wait may be over, and be what let them end.
RankSet exited_peers(const Snapshot &snapshot, const PendingWait &pending);

// At a standstill, confirmed by a roll call: the ended ranks that could have met an open wait such
// as a fetch, if no living rank can now.
RankSet exited_publishers(const Snapshot &snapshot, const PendingWait &pending);

// Whether the rank died as one does of its own trouble, and not of another rank's.
bool has_crashed(const ReportStore::ExitRecord &exit);

// Picks the likeliest first cause among `suspects`, of whom there must be one.
Cause root_cause(const Snapshot &snapshot, const RankSet &suspects);

}  // namespace muster::health
