// What the hub concludes from the ranks' stacks.
#pragma once

#include "health/hub_root_cause.hpp"
#include "wire/stacks.hpp"

namespace muster::health {

using StackGroups = std::vector<wire::stacks::Group>;
// The callback is never called before the function returns.
using TakeStacks =
    std::function<void(wire::stacks::Depth, std::function<void(const StackGroups &)>)>;

// "rank 2 on n2 is not with the rest: ranks 0-1,3 have waited 60 s in MPI_Allreduce". The snapshot
// must have a wait inside a library.
Cause describe_hang(const Snapshot &snapshot, const StackGroups &groups, Duration age);

// The first group of `survivors` that may need a dead rank: it is inside MPI, or its stack or its
// library does not tell. Null if there is none.
const wire::stacks::Group *find_dependent(const RankSet &survivors, const StackGroups &groups);

// Whether every process of these ranks is inside a communication library.
bool are_all_in_calls(const RankSet &ranks, const StackGroups &groups);

}  // namespace muster::health
