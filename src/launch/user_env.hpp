// What an agent must know of the user's surroundings, having no environment and no resolver itself.
#pragma once

#include "launch/task_setup.hpp"
#include "wire/launch.hpp"

namespace muster::launch {

// Fills in `presets` and `gloo_address`, by the rest of the brief. Call it as the user.
void add_user_env(wire::launch::AgentConfig &config, const Environment &environment);

}  // namespace muster::launch
