// The variables by which training frameworks find their peers. doc/frameworks.md lists them.
#pragma once

#include "agent/scout.hpp"
#include "wire/local.hpp"

namespace muster::agent {

// For PyTorch, torchrun, Lightning and JAX.
void add_torch(wire::local::Variables &variables, Rank rank, const wire::launch::AgentBrief &brief,
               const Bearings &bearings);

// `endpoints` has one for each rank of the step.
void add_paddle(wire::local::Variables &variables, Rank rank, const wire::launch::AgentBrief &brief,
                const Bearings &bearings, const std::vector<std::string> &endpoints);

void add_vw(wire::local::Variables &variables, Rank rank, const wire::launch::AgentBrief &brief,
            uint16_t port);

}  // namespace muster::agent
