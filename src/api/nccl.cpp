// The C API for NCCL.
#include <muster/nccl.h>

#include "api/boundary.hpp"
#include "nccl/library.hpp"

using namespace muster;
using namespace muster::api;

extern "C" {

int muster_nccl_unique_id(muster_t *m, ncclUniqueId *id) {
  static_assert(sizeof *id == client::kNcclIdSize);
  return guarded([&] {
    char *bytes = need(id, "the pointer for the id").internal;
    group_of(m).from_first(wire::Operation::nccl_id, client::make_nccl_id).copy(bytes, sizeof *id);
  });
}

}  // extern "C"
