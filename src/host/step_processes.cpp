#include "host/step_processes.hpp"

#include <csignal>

#include "util/proc.hpp"
#include "wire/local.hpp"

namespace muster::host {

std::vector<pid_t> processes_of_step(View socket_name) {
  return proc::with_variable(wire::local::kAgentVariable, socket_name);
}

void signal_processes(View socket_name, int signal) {
  for (const pid_t process : processes_of_step(socket_name)) ::kill(process, signal);
}

}  // namespace muster::host
