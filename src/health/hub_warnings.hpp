// When a slow wait is due to be named, and in what words.
#pragma once

#include "health/hub_snapshot.hpp"
#include "step/launcher.hpp"
#include "util/settings.hpp"

namespace muster::health {

class Warnings : NonCopyable {
 public:
  Warnings(const Settings &settings, step::Launcher &launcher)
      : settings_(settings), launcher_(launcher) {}

  // Also forgets the waits that are over.
  bool are_due(const Snapshot &snapshot);
  void forget() { next_.clear(); }

  // These need a picture that follows a roll call.
  void give(const Snapshot &snapshot);
  // The words with which `timeout` ends the step, if it does.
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
