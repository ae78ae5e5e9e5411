// The job attributes of Slurm's PMI-2 that a process can work out for itself.
#pragma once

#include <optional>

#include "util/types.hpp"

namespace muster::compat {

// Nothing for any other name.
std::optional<Bytes> local_job_attribute(View name);

}  // namespace muster::compat
