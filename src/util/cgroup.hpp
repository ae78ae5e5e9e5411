// The cgroups that Slurm makes for a step's tasks. Without them, nothing here has any effect.
#pragma once

#include <sys/types.h>

#include <string>

namespace muster {

// For root, in a task: moves the task's child into the step's cgroup for processes that belong to
// no task. Under `srun --wait-for-children` a task ends only when its cgroup is empty, and Slurm
// would count the child's memory as the task's.
void leave_task_cgroup(pid_t child);

// A task's cgroup, which outlives its processes.
class TaskCgroup {
 public:
  explicit TaskCgroup(pid_t task);

  bool has_run_out_of_memory() const;

 private:
  std::string path_;
};

}  // namespace muster
