// Where a step's start-up time went, for stats=on.
#pragma once

#include "health/hub_reports.hpp"

namespace muster::health {

// Returns the lines of the timing table. `start` is when the launcher got its step.
std::vector<std::string> describe_start_up(const step::NodeTable &nodes, const ReportStore &reports,
                                           Time start);

}  // namespace muster::health
