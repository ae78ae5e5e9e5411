#include "health/node_proc.hpp"

#include <unistd.h>

#include "util/error.hpp"
#include "util/fd.hpp"

namespace muster::health {
namespace {

constexpr size_t kMostProcesses = 256;

// Reads a /proc file of the process's main thread. Returns "" on failure.
std::string read_proc(pid_t pid, View file) {
  return read_file_or_nothing(str_format("/proc/{0}/task/{0}/{1}", pid, file));
}

struct ProcEntry {
  explicit ProcEntry(pid_t pid) : pid(pid) {
    // The fields after the command's name, which can hold anything.
    constexpr size_t kThreads = 17;
    const std::string stat = read_proc(pid, "stat");
    const std::vector<View> fields = split(View(stat).substr(stat.rfind(')') + 1), " ");
    if (fields.size() <= kThreads) return;
    state = fields[0].front();
    is_threaded = fields[kThreads] != "1";
    const std::string list = read_proc(pid, "children");
    for (const View child : split(list, " ")) {
      children.push_back(parse_number<pid_t>(child).value_or(0));
    }
  }

  // Whether the process is only waiting for its one child, as a shell does while it runs a command
  // or reads the command's output.
  bool only_awaits_child() const {
    const std::string place = read_proc(pid, "wchan");
    return children.size() == 1 && (place == "do_wait" || place.ends_with("pipe_read"));
  }

  pid_t pid;
  char state = '?';
  bool is_threaded = false;
  std::vector<pid_t> children;
};

}  // namespace

ProcState proc_state_of(pid_t task) {
  bool blocked = true;
  std::vector<pid_t> processes{task};
  for (size_t next = 0; next < std::min(processes.size(), kMostProcesses); ++next) {
    const ProcEntry process(processes[next]);
    if (process.state == 'T' || process.state == 't') return ProcState::stopped;
    blocked = blocked && process.state == 'S' && !process.is_threaded &&
              (process.children.empty() || process.only_awaits_child());
    processes.insert(processes.end(), process.children.begin(), process.children.end());
  }
  // Without CONFIG_PROC_CHILDREN, every process seems to have no children.
  const bool lists_children = ::access("/proc/thread-self/children", F_OK) == 0;
  return blocked && lists_children ? ProcState::blocked : ProcState::active;
}

}  // namespace muster::health
