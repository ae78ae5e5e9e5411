// The C API for NCCL.
#include <muster/nccl.h>

#include "lib/api/boundary.hpp"
#include "lib/nccl/communicator.hpp"

using namespace muster;
using namespace muster::api;

extern "C" {

int muster_nccl_comm_init(muster_t *m, ncclComm_t *comm) {
  return muster_nccl_comm_init_config(m, comm, nullptr);
}

int muster_nccl_comm_init_config(muster_t *m, ncclComm_t *comm, const void *config) {
  return guarded([&] {
    if (comm != nullptr) *comm = nullptr;
    group_of(m).check_arguments(wire::Operation::nccl_id,
                                [&] { need(comm, "the pointer for the communicator"); });
    *comm = nccl::make_communicator(group_of(m), config);
  });
}

int muster_nccl_unique_id(muster_t *m, ncclUniqueId *id) {
  static_assert(sizeof *id == nccl::kIdSize);
  return guarded([&] {
    group_of(m).check_arguments(wire::Operation::nccl_id,
                                [&] { need(id, "the pointer for the id"); });
    group_of(m)
        .broadcast_result(wire::Operation::nccl_id, nccl::make_id)
        .copy(id->internal, sizeof *id);
  });
}

}  // extern "C"
