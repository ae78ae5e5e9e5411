// Makes an NCCL communicator of a group's ranks: on all of them, or on none.
#pragma once

#include "lib/client/group.hpp"
#include "lib/nccl/library.hpp"

namespace muster::nccl {

// Collective. `config` is an ncclConfig_t, or null.
ncclComm *make_communicator(client::Group &group, const void *config);

}  // namespace muster::nccl
