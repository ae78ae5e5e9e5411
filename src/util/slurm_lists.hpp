// Slurm's variables, and the lists in them. Expanding a list of more than limits::kRanks throws.
#pragma once

#include <string>
#include <vector>

#include "util/types.hpp"

namespace muster {

// Whether the variable, given as NAME or NAME=VALUE, would change what srun asks of Slurm.
// Inside a job, such variables give a new step the shape of the old.
bool affects_slurm_requests(View variable);

// "n[08-10],m1" gives n08, n09, n10 and m1.
std::vector<std::string> expand_hosts(View list);

// "4(x2),2" gives 4, 4 and 2.
std::vector<uint32_t> expand_counts(View list);

}  // namespace muster
