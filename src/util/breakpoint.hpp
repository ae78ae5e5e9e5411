// Hardware breakpoints that only count. Each counts once, and neither stops nor signals its thread.
// A thread can have four.
#pragma once

#include <sys/types.h>

#include "util/fd.hpp"

namespace muster {

// Empty, with errno set, if the kernel refuses.
Fd count_first_arrival(pid_t thread, uint64_t address);

bool has_arrived(const Fd &counter);

}  // namespace muster
