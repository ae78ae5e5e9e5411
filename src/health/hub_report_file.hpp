// The file of the setting `report`. doc/failures.md has its format.
#pragma once

#include "health/hub_hangs.hpp"

namespace muster::health {

// The first failure that the hub found, if any.
struct Finding {
  Cause cause;
  Time at;
  // Whether the step had been sent a signal by then.
  bool follows_a_signal = false;
};

// One line of JSON, for a step that has ended.
std::string make_report(const Snapshot &snapshot, std::optional<Finding> finding,
                        const StackGroups &stacks, Time started_at);

}  // namespace muster::health
