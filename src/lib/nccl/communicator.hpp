// Makes an NCCL communicator of a group's ranks: on all of them, or on none.
//
// The path of one call:
// 1. Each rank loads NCCL (library.hpp) and chooses its GPU (device.hpp). The first rank of each
//    block of ranks makes a unique id.
// 2. One round through the agents gives every rank all ids, or the first error.
// 3. Each rank calls NCCL's init on an InitThread (init.hpp).
// 4. Meanwhile the ranks exchange their status in further rounds, until all have finished. If a
//    rank fails or exits, every rank throws and its InitThread aborts the communicator.
#pragma once

#include "lib/client/group.hpp"
#include "lib/nccl/library.hpp"

namespace muster::nccl {

// Collective. `config` is an ncclConfig_t, or null.
ncclComm *make_communicator(client::Group &group, const void *config);

}  // namespace muster::nccl
