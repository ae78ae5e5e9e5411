// Before Linux 6.15 a process's exit status is gone once its parent has read it, so a shell can
// hide its program's crash from the agent. The kernel's process connector reports every exit, but
// before 6.6 only root can subscribe. So the launcher does that for the agent.
#pragma once

#include "util/fd.hpp"

namespace muster::launch {

// A socket that gets a wire::ProcessEvent for the exit of each process that the caller starts from
// now on, and of their descendants. Its filter is locked, so it tells its holder nothing about any
// other process.
//
// Empty if the kernel needs none, or the caller is not root in the initial namespaces. Throws if
// the kernel refuses.
Fd subscribe_to_exits();

}  // namespace muster::launch
