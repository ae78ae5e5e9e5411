// When a slow wait is due to be named, and in what words.
#pragma once

#include "util/settings.hpp"
#include "step/launcher.hpp"
#include "health/hub_snapshot.hpp"

namespace muster::core {

class Warnings : Pinned {
 public:
  Warnings(const Settings &settings, Launcher &launcher)
      : settings_(settings), launcher_(launcher) {}

  // Also forgets the waits that are over.
  bool are_due(const Picture &picture);
  void forget() { next_.clear(); }

  // These need a picture that follows a roll call.
  void give(const Picture &picture);
  // The words with which `timeout` ends the step, if it does.
  std::optional<std::string> timeout(const Picture &picture) const;

 private:
  const Settings &settings_;
  Launcher &launcher_;
  std::map<wire::step::WaitId, Duration> next_;
};

// "deadlock: every rank waits, and no wait can be met: ...".
std::string describe_deadlock(const Picture &picture);

// "7 ranks were".
std::string ranks_were(const RankSet &ranks);

}  // namespace muster::core
