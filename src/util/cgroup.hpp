// The cgroups that Slurm makes for a step's tasks. Without them, nothing here has any effect.
#pragma once

#include <sys/types.h>

#include <string>

namespace muster {

// For root, in a task: moves the task's child into the step's cgroup for slurmstepd, whose
// processes Slurm signals too. Under `srun --wait-for-children` a task ends only when its cgroup is
// empty.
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
