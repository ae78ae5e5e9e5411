// Starts libpmix, and tells it all about the step.
#pragma once

#include "base/tcp.hpp"
#include "pmix/values.hpp"

namespace muster::pmix {

// Returns where libpmix listens.
Address start_server(pmix_server_module_t &module);

}  // namespace muster::pmix
