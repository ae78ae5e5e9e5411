#include "health/node_proc.hpp"

#include <unistd.h>

#include "util/proc.hpp"

namespace muster::health {
namespace {

constexpr size_t kMostProcesses = 256;

// Whether the process is only waiting for its one child, as a shell does while it runs a command or
// reads the command's output.
bool only_awaits_child(pid_t process, size_t child_count) {
  const std::string place = proc::read(process, "wchan");
  return child_count == 1 && (place == "do_wait" || place.ends_with("pipe_read"));
}

}  // namespace

ProcState proc_state_of(pid_t task) {
  bool blocked = true;
  std::vector<pid_t> processes{task};
  for (size_t next = 0; next < std::min(processes.size(), kMostProcesses); ++next) {
    const proc::Stat stat(processes[next]);
    if (stat.state == 'T' || stat.state == 't') return ProcState::stopped;
    const std::vector<pid_t> children = proc::children(processes[next]);
    blocked = blocked && stat.state == 'S' && stat.threads == 1 &&
              (children.empty() || only_awaits_child(processes[next], children.size()));
    processes.insert(processes.end(), children.begin(), children.end());
  }
  // Without CONFIG_PROC_CHILDREN, every process seems to have no children.
  const bool lists_children = ::access("/proc/thread-self/children", F_OK) == 0;
  return blocked && lists_children ? ProcState::blocked : ProcState::active;
}

}  // namespace muster::health
