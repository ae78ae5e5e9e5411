// What an agent must know of the user's surroundings, having no environment and no resolver itself.
#pragma once

#include "launch/task_setup.hpp"
#include "wire/launch.hpp"

namespace muster::launch {

// Fills in `presets` and `gloo_pick`, by the rest of the brief. Call it as the user.
void add_presets(wire::launch::AgentBrief &brief, const Environment &environment);

}  // namespace muster::launch
