// What an agent learns about its tasks from the kernel: process states from /proc, and signals.
#pragma once

#include <sys/types.h>

#include <optional>

namespace muster::health {

// PollReply defines `blocked`.
enum class ProcState { active, blocked, stopped };

// Looks at the task and all its descendants. Whatever /proc does not show counts as active.
ProcState proc_state_of(pid_t task);

// Whether the step was sent `signal`. Slurm sends a step's signals to the agent too, which blocks
// them, so they stay pending.
bool was_sent(int signal);

// Whether a task's exit with `status` may be its response to a signal that was sent to the step.
bool answers_a_signal(std::optional<int> status);

}  // namespace muster::health
