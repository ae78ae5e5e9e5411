// The environment variables by which a task finds its agent.
#pragma once

#include "wire/launch.hpp"
#include "wire/local.hpp"

namespace muster::env {

// The agent's loopback ports. Without a PMI port, the task gets PMI_FD.
struct ServerPorts {
  std::optional<uint16_t> pmi;
  uint16_t pmix = 0;
};

// Only those by which an MPI library finds its launcher.
wire::local::Variables mpi_variables(Rank rank, const wire::launch::AgentConfig &config,
                                     ServerPorts ports);

// The variables for libmuster, PMI and PMIx.
wire::local::Variables variables_for(Rank rank, const wire::launch::AgentConfig &config,
                                     ServerPorts ports);

}  // namespace muster::env
