// Decides whether the remaining ranks wait in vain for one that is gone, where its end alone was no
// reason to end the step: it exited with 0, or with an unknown code, or after most ranks had left.
#pragma once

#include "health/hub_programs.hpp"

namespace muster::health {

// The verdict, once all of them are blocked. It is only a warning if few remain, and those may be
// waiting for their own GPUs.
Judgement judge_blocked_survivors(const Snapshot &snapshot);

}  // namespace muster::health
