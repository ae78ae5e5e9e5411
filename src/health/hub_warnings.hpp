// Decides when to warn about a slow wait, and formats the warning.
#pragma once

#include "health/hub_snapshot.hpp"
#include "step/launcher.hpp"
#include "util/settings.hpp"

namespace muster::health {

class Warnings : NonCopyable {
 public:
  Warnings(const Settings &settings, step::Launcher &launcher)
      : settings_(settings), launcher_(launcher) {}

  // Whether a wait has reached its next warning or the timeout. Also forgets the waits that are
  // over.
  bool are_due(const Snapshot &snapshot);
  void forget() { next_.clear(); }

  // Prints the warnings that are due. give() and timeout() need a snapshot taken after a poll.
  void give(const Snapshot &snapshot);
  // The message with which to end the step, if a wait has reached the setting `timeout`.
  std::optional<std::string> timeout(const Snapshot &snapshot) const;

 private:
  const Settings &settings_;
  step::Launcher &launcher_;
  std::map<WaitId, Duration> next_;
};

// "deadlock: every rank waits, and no wait can be met: ...".
std::string describe_deadlock(const Snapshot &snapshot);

// "7 ranks were".
std::string ranks_were(const RankSet &ranks);

}  // namespace muster::health
