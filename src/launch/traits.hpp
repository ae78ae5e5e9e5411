// Reads a task's command before it runs, to find out which variables would mislead it. mpirun and
// torchrun pass their own environment to the ranks that they start, so a wrong variable cannot be
// corrected later.
//
// The scan looks through common wrappers, `sh -c` and shell scripts, but expands no variable.
#pragma once

#include "launch/shell_words.hpp"
#include "launch/task_setup.hpp"

namespace muster::launch {

struct TaskCommand {
  Argv words;
  bool is_only_task = false;
  bool on_terminal = false;
};

// Returns a bit mask of wire::launch::Trait. Call it as the user, in the task's working directory.
uint32_t traits_of(const TaskCommand &command, const Environment &environment);

}  // namespace muster::launch
