// Nodes that have not joined while ranks wait for them. Most are only late, as in a slow prolog.
// One will never join if its tasks have ended in another plugin's hook, or if Slurm shows them
// running and no agent has spoken up.
#pragma once

#include <set>

#include "health/hub_snapshot.hpp"
#include "step/launcher.hpp"

namespace muster::health {

class AbsentNodes : NonCopyable {
 public:
  explicit AbsentNodes(step::Launcher &launcher) : launcher_(launcher) {}

  void record(const step::Starting &starting) {
    (starting.has_failed ? failed_ : starting_).insert(starting.host);
  }
  void record_running(const std::vector<std::string> &hosts, Time now);

  // Asks Slurm, and warns once, as each falls due. Returns when to call again.
  std::optional<Time> investigate(const Snapshot &snapshot, bool may_warn);

  // Why the wait can never complete, if that is so.
  std::optional<std::string> obstacle_to(const Snapshot &snapshot,
                                         const PendingWait &pending) const;

 private:
  step::Launcher &launcher_;
  std::set<std::string> starting_;
  std::set<std::string> failed_;
  // When Slurm first showed each node's tasks running.
  std::map<std::string, Time> running_since_;
  std::optional<Time> awaited_since_;
  Time next_question_;
  bool has_warned_ = false;
};

}  // namespace muster::health
