#include "util/cgroup.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "util/fd.hpp"
#include "util/text.hpp"

namespace muster {
namespace {

// Empty unless the process is in a task's cgroup of version 2.
std::string task_cgroup_of(pid_t process) {
  constexpr View kVersion2 = "0::";
  const Bytes cgroups = read_file_or_nothing(str_format("/proc/{}/cgroup", process));
  for (const View line : split(cgroups, "\n")) {
    if (line.starts_with(kVersion2) && line.find("/user/task_") != View::npos) {
      return str_format("/sys/fs/cgroup{}", line.substr(kVersion2.size()));
    }
  }
  return {};
}

}  // namespace

void leave_task_cgroup(pid_t child) {
  const std::string own = task_cgroup_of(::getpid());
  if (own.empty()) return;
  const Fd members(::open((own + "/../../slurm/cgroup.procs").c_str(), O_WRONLY | O_CLOEXEC));
  if (members) write_all(members.get(), std::to_string(child));
}

TaskCgroup::TaskCgroup(pid_t task) : path_(task_cgroup_of(task)) {}

bool TaskCgroup::has_run_out_of_memory() const {
  if (path_.empty()) return false;
  const Bytes events = read_file_or_nothing(path_ + "/memory.events");
  return events.find("\noom_kill ") != Bytes::npos && events.find("\noom_kill 0") == Bytes::npos;
}

}  // namespace muster
