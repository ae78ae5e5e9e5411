// A step's processes on this node, whether or not Slurm still tracks them. They are those whose
// environment names the step's agent.
#pragma once

#include <sys/types.h>

#include <vector>

#include "util/types.hpp"

namespace muster::host {

std::vector<pid_t> processes_of_step(View socket_name);
void signal_processes(View socket_name, int signal);

}  // namespace muster::host
