// How many GPUs a task can use, found without loading a driver.
#pragma once

#include "launch/task.hpp"

namespace muster::launch {

// By the list that Slurm or the user has set, or else by NVIDIA's device files.
size_t visible_gpus(const Environment &environment);

}  // namespace muster::launch
