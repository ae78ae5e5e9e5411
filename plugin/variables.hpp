// The variables that srun sets for the nodes, each of which removes them. Only names that start
// with SLURM survive --export=NONE.
#pragma once

#include "wire/local.hpp"

namespace muster::plugin {

using wire::local::kRendezvousVariable;

// SLURM_MPI_TYPE only repeats the site's default, which a nested srun must not take for the user's
// request.
inline constexpr const char *kByDefaultVariable = "SLURM_MUSTER_BY_DEFAULT";
inline constexpr const char *kPtyVariable = "SLURM_MUSTER_PTY";
inline constexpr const char *kWaitsForChildrenVariable = "SLURM_MUSTER_WAITS_FOR_CHILDREN";
// The step exports PyTorch's variables.
inline constexpr const char *kTorchVariable = "SLURM_MUSTER_TORCH";

}  // namespace muster::plugin
