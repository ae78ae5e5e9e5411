// The environment variables by which a task finds its agent.
#pragma once

#include "wire/launch.hpp"
#include "wire/local.hpp"

namespace muster::env {

// Where a task finds the agent's servers.
struct Servers {
  // Without a port, the task gets PMI_FD.
  std::optional<uint16_t> pmi_port;
  uint16_t pmix_port = 0;
  // The directory of PMIx's store in shared memory. Empty if there is none.
  std::string pmix_store;
};

// Only those by which an MPI library finds its launcher.
wire::local::Variables mpi_variables(Rank rank, const wire::launch::AgentConfig &config,
                                     const Servers &servers);

// The variables for libmuster, PMI and PMIx.
wire::local::Variables variables_for(Rank rank, const wire::launch::AgentConfig &config,
                                     const Servers &servers);

}  // namespace muster::env
