// The C API for collectives on buffers.
#include "lib/api/boundary.hpp"

using namespace muster;
using namespace muster::api;
using comm::ReduceOp;

namespace {

comm::Collectives &collectives_of(muster_t *m) { return handle_of(m).collectives; }

}  // namespace

extern "C" {

int muster_allreduce(muster_t *m, const void *in, void *out, size_t count, muster_type_t type,
                     muster_op_t op) {
  return guarded([&] { collectives_of(m).reduce(in, out, count, {type, op}); });
}

int muster_reduce(muster_t *m, const void *in, void *out, size_t count, muster_type_t type,
                  muster_op_t op, int root) {
  return guarded([&] { collectives_of(m).reduce(in, out, count, {type, op}, root); });
}

int muster_allreduce_with(muster_t *m, const void *in, void *out, size_t count, size_t element_size,
                          muster_combine_t combine, void *context) {
  const ReduceOp::UserFunction user{element_size, combine, context};
  return guarded([&] { collectives_of(m).reduce(in, out, count, {.user = &user}); });
}

int muster_reduce_with(muster_t *m, const void *in, void *out, size_t count, size_t element_size,
                       muster_combine_t combine, void *context, int root) {
  const ReduceOp::UserFunction user{element_size, combine, context};
  return guarded([&] { collectives_of(m).reduce(in, out, count, {.user = &user}, root); });
}

int muster_allgather(muster_t *m, const void *mine, size_t size, void *all) {
  return guarded([&] { collectives_of(m).allgather(mine, size, all); });
}

int muster_broadcast(muster_t *m, void *buffer, size_t size, int root) {
  return guarded([&] { collectives_of(m).broadcast(buffer, size, root); });
}

int muster_barrier(muster_t *m) {
  return guarded([&] { collectives_of(m).barrier(); });
}

int muster_set_algorithm(muster_t *m, muster_algorithm_t algorithm) {
  return guarded([&] { collectives_of(m).set_algorithm(algorithm); });
}

}  // extern "C"
