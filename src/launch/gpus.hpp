// Which GPUs a task can use, found without loading a driver.
#pragma once

#include "launch/task_setup.hpp"

namespace muster::launch {

// Counted by the list that Slurm or the user has set, or else by NVIDIA's device files.
wire::local::VisibleGpus visible_gpus(const Environment &environment);

}  // namespace muster::launch
