// The environment variables by which a task finds its agent.
#pragma once

#include "wire/launch.hpp"
#include "wire/local.hpp"

namespace muster::env {

// The agent's loopback ports. Without a PMI port, the task gets PMI_FD.
struct ServerPorts {
  std::optional<uint16_t> pmi;
  std::optional<uint16_t> pmix;
};

// The variables for libmuster, PMI and PMIx.
wire::local::Variables variables_for(Rank rank, const wire::launch::AgentConfig &config,
                                     ServerPorts ports);

}  // namespace muster::env
