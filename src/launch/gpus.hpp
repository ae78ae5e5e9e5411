// Which GPUs a task can use, found without loading a driver.
#pragma once

#include "launch/task_setup.hpp"

namespace muster::launch {

// Counts the GPUs in the list that Slurm or the user has set, such as CUDA_VISIBLE_DEVICES, or else
// NVIDIA's device files.
wire::local::VisibleGpus visible_gpus(const Environment &environment);

}  // namespace muster::launch
