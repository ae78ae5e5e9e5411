// The job attributes of Slurm's PMI-2 that a process can work out for itself.
#pragma once

#include <optional>

#include "util/types.hpp"

namespace muster::compat {

// Returns nullopt if `name` is not one of these attributes.
std::optional<Bytes> local_job_attribute(View name);

}  // namespace muster::compat
