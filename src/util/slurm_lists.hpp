// The lists in Slurm's variables. Each function throws for a list of more than limits::kRanks.
#pragma once

#include <string>
#include <vector>

#include "util/types.hpp"

namespace muster {

// "n[08-10],m1" gives n08, n09, n10 and m1.
std::vector<std::string> expand_hosts(View list);

// "4(x2),2" gives 4, 4 and 2.
std::vector<uint32_t> expand_counts(View list);

}  // namespace muster
