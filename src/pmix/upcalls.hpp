// What libpmix asks of its host. It answers "not supported" at once for any upcall left empty.
#pragma once

#include "pmix/values.hpp"
#include "proto/pmix/messages.hpp"

namespace muster::pmix {

// Fence, connect, disconnect and groups; and direct modex, both asking and answering.
void add_exchange_upcalls(pmix_server_module_t &module);
void answer_modex(const wire::pmix::Modex &modex);

// Publish, lookup and unpublish.
void add_name_upcalls(pmix_server_module_t &module);

}  // namespace muster::pmix
