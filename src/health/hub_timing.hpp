// Where a step's start-up time went, for stats=on.
#pragma once

#include "health/hub_reports.hpp"

namespace muster::core {

// Lines for the user. `start` is when the launcher had its step.
std::vector<std::string> describe_start_up(const Registry &registry, const Ledger &ledger,
                                           Time start);

}  // namespace muster::core
