// Tells from a Python process's memory whether its script has ended with an exception.
#pragma once

#include "unwind/native.hpp"

namespace muster::unwind {

// False also for an interpreter whose objects are laid out in an unknown way: one before 3.11, or
// one without the global lock.
bool has_unhandled_exception(const NativeProcess &python, pid_t process);

}  // namespace muster::unwind
