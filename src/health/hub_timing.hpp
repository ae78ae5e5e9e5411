// Where a step's start-up time went, for stats=on.
#pragma once

#include "health/hub_reports.hpp"

namespace muster::health {

// Lines for the user. `start` is when the launcher had its step.
std::vector<std::string> describe_start_up(const step::NodeTable &nodes, const ReportStore &reports,
                                           Time start);

}  // namespace muster::health
