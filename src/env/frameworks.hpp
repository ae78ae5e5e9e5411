// The variables by which training frameworks find their peers. doc/frameworks.md lists them.
#pragma once

#include "netselect/node_selector.hpp"
#include "wire/local.hpp"

namespace muster::env {

struct TaskPlace {
  Rank rank = 0;
  // How many GPUs the task sees, and which of them it should use.
  uint32_t gpu_count = 0;
  uint32_t device = 0;
};

// A rank variable that the user has set and that contradicts the step, as "NAME=VALUE". If there is
// one, muster assumes that the user assigns the ranks.
std::optional<std::string> contradicting_variable(const wire::launch::AgentConfig &config);

// For PyTorch, torchrun, Lightning and JAX.
void add_torch(wire::local::Variables &variables, const TaskPlace &task,
               const wire::launch::AgentConfig &config, const netselect::NodeNetwork &network);

// `endpoints` has one "host:port" for each rank of the step.
void add_paddle(wire::local::Variables &variables, const TaskPlace &task,
                const wire::launch::AgentConfig &config, const netselect::NodeNetwork &network,
                const std::vector<std::string> &endpoints);

void add_vw(wire::local::Variables &variables, Rank rank, const wire::launch::AgentConfig &config,
            uint16_t port);

}  // namespace muster::env
