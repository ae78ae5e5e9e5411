// Watches a process that is not the agent's child, such as a program behind a shell.
#pragma once

#include "health/node_ranks.hpp"
#include "io/loop.hpp"

namespace muster::host {

// Null if the kernel has no pidfd. `on_end` runs once, and may destroy the result.
std::unique_ptr<health::Process> watch_process(io::Loop &loop, pid_t pid,
                                               std::function<void()> on_end);

}  // namespace muster::host
