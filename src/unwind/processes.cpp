#include "unwind/processes.hpp"

#include <set>

#include "unwind/frame.hpp"
#include "util/proc.hpp"

namespace muster::unwind {
namespace {

constexpr size_t kMostProcesses = 256;

// torchrun gives this variable to its workers, and muster never does.
bool is_worker(pid_t process) {
  return !proc::variable(process, "TORCHELASTIC_MAX_RESTARTS").empty();
}

bool only_runs_its_children(pid_t process, const std::vector<pid_t> &children, bool is_program) {
  if (children.empty()) return false;
  if (!is_worker(process) && std::any_of(children.begin(), children.end(), is_worker)) return true;
  constexpr View kWrappers =
      " sh bash dash ksh zsh csh tcsh timeout starter starter-suid appinit sinit ";
  return mentions(kWrappers, str_format(" {} ", proc::Stat(process).name)) ||
         (!is_program && proc::read(process, "wchan") == "do_wait");
}

}  // namespace

std::vector<wire::stacks::Process> processes_of(const wire::stacks::Task &task) {
  const std::set<pid_t> programs(task.programs.begin(), task.programs.end());
  std::set<pid_t> chosen = programs;
  std::vector<pid_t> queue{task.process};
  for (size_t next = 0; next < std::min(queue.size(), kMostProcesses); ++next) {
    const pid_t process = queue[next];
    const std::vector<pid_t> children = proc::children(process);
    if (only_runs_its_children(process, children, programs.contains(process))) {
      chosen.erase(process);
      queue.insert(queue.end(), children.begin(), children.end());
    } else if (programs.empty() || is_worker(process)) {
      chosen.insert(process);
    }
  }
  std::vector<wire::stacks::Process> processes;
  for (const pid_t pid : chosen) {
    if (const char state = proc::Stat(pid).state; state == 'Z' || state == '?') continue;
    processes.push_back(
        {task.rank, pid, is_worker(pid) ? printable(proc::variable(pid, "RANK")) : ""});
  }
  return processes;
}

}  // namespace muster::unwind
