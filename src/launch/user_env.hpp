// Collects what an agent needs from the user's environment and from the host name resolver. The
// agent itself has neither.
#pragma once

#include "launch/task_setup.hpp"
#include "wire/launch.hpp"

namespace muster::launch {

// Fills in `config.user_env` and `config.gloo_address`, if the rest of `config` calls for them.
// Call it as the user.
void add_user_env(wire::launch::AgentConfig &config, const Environment &environment);

}  // namespace muster::launch
