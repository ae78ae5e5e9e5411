// Starts libpmix, and tells it all about the step.
#pragma once

#include "pmix/values.hpp"
#include "step/layout.hpp"
#include "util/rank_set.hpp"
#include "util/tcp.hpp"

namespace muster::pmix {

// Returns where libpmix listens.
Address start_server(pmix_server_module_t &module, const step::Layout &layout);

// Each throws unless the processes are this step's.
void check_namespace(const pmix_proc_t &proc);
RankSet members_of(std::span<const pmix_proc_t> procs);

}  // namespace muster::pmix
