// The state of a task's processes, from /proc.
#pragma once

#include <sys/types.h>

namespace muster::health {

// PollReply defines `blocked`.
enum class ProcState { active, blocked, stopped };

// Looks at the task and all its descendants. Whatever /proc does not show counts as active.
ProcState proc_state_of(pid_t task);

}  // namespace muster::health
