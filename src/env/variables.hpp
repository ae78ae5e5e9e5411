// What a task finds in its environment.
#pragma once

#include "wire/launch.hpp"
#include "wire/local.hpp"

namespace muster::env {

// Loopback ports. Without one for PMI, the task gets PMI_FD.
struct ServerPorts {
  std::optional<uint16_t> pmi;
  std::optional<uint16_t> pmix;
};

// Those for libmuster, PMI and PMIx.
wire::local::Variables variables_for(Rank rank, const wire::launch::AgentConfig &config,
                                     ServerPorts ports);

}  // namespace muster::env
