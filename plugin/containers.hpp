// Keeps muster's variables from a plugin that puts the task into a container, such as pyxis.
//
// pyxis starts one container on each node, with the variables of whichever task comes first.
// enroot's hooks add their own. pyxis then copies all of those into every task, in its own
// task_init hook, which may run before or after muster's. In either order a value of muster's or
// the user's wins, and the container's stays only where there is none.
#pragma once

#include <functional>
#include <map>

#include "launch/task_setup.hpp"

namespace muster::plugin {

// For a pyxis that comes after muster: adds the variables to its option --container-env. Call
// before Slurm passes plugins their options. Without pyxis, Slurm drops the option.
void ask_pyxis_to_keep_variables(launch::Environment &job);

// For a pyxis that comes before muster.
class SubmittedVariables {
 public:
  SubmittedVariables() = default;
  // Call before any plugin's task_init.
  explicit SubmittedVariables(const launch::Environment &job);

  // Runs `action` with the variables as they were submitted.
  void restore_during(launch::Environment &job, const std::function<void()> &action) const;

 private:
  std::map<std::string, std::optional<std::string>> values_;
};

}  // namespace muster::plugin
