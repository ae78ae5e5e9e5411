// In the hub: passes PMIx's events on to every node.
#pragma once

#include "step/hub_nodes.hpp"
#include "util/settings.hpp"

namespace muster::pmix {

// `transport` and `nodes` keep the handlers.
void relay_events(step::Transport &transport, step::NodeTable &nodes, const Settings &settings);

}  // namespace muster::pmix
