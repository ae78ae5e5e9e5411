// Starts the launcher of a spawned step: another srun, or another `muster run`.
#pragma once

#include <sys/types.h>

#include "wire/spawn.hpp"

namespace muster::spawn {

// `hosts` has one for each rank. The launcher is the same program as this hub's parent, with the
// environment that the user gave that, and with its stdout and stderr.
pid_t start_child_step(const wire::spawn::Origin &origin, const std::vector<std::string> &hosts,
                       bool under_srun);

}  // namespace muster::spawn
