// What the kernel can tell an agent about its tasks, which they never say themselves.
#pragma once

#include <sys/types.h>

#include <optional>

namespace muster::health {

// As in PollReply.
enum class ProcState { active, blocked, stopped };

// Looks at the task and all its descendants. Whatever /proc does not show counts as active.
ProcState proc_state_of(pid_t task);

// Slurm sends a step's signals to the agent too, where they stay pending for good.
bool was_sent(int signal);

// Whether a task that ends with `status` may be doing as it was told.
bool answers_a_signal(std::optional<int> status);

}  // namespace muster::health
