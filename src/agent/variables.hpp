// What a task finds in its environment.
#pragma once

#include "wire/launch.hpp"
#include "wire/local.hpp"

namespace muster::agent {

// All but PMI_FD, whose number only the task knows.
wire::local::Variables variables_for(Rank rank, const wire::launch::AgentBrief &brief,
                                     std::optional<uint16_t> pmix_port);

}  // namespace muster::agent
