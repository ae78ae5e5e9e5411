// Chooses the processes of a task that do its work: not its shells, not torchrun, and not the
// helpers that a program has started.
#pragma once

#include "wire/stacks.hpp"

namespace muster::unwind {

std::vector<wire::stacks::Process> processes_of(const wire::stacks::Task &task);

}  // namespace muster::unwind
