// Under Slurm an agent starts before its tasks have come through other plugins' hooks, which can
// take minutes if one unpacks a container's image.
#pragma once

#include "wire/launch.hpp"

namespace muster::agent {

// Nothing if the first task has ended without sending it. Tells the hub of that, and of a delay.
std::optional<wire::launch::AgentConfig> await_config(const wire::launch::AgentStart &start);

}  // namespace muster::agent
