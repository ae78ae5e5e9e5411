// A handle's collectives on buffers. muster.h says what each means; here they throw Failure.
#pragma once

#include <mutex>

#include "collective/mesh.hpp"

namespace muster::collective {

class Collectives : Pinned {
 public:
  explicit Collectives(client::Group &group) : group_(group) {}

  void set_algorithm(int algorithm);

  // With no root, an allreduce.
  void reduce(const void *in, void *out, size_t count, const Arithmetic &arithmetic,
              std::optional<int> root = std::nullopt);
  void broadcast(void *buffer, size_t size, int root);
  void allgather(const void *mine, size_t size, void *all);
  void barrier();

 private:
  // Each returns the ranks' accord, and has done nothing more if that does not hold.
  Accord agree(const Intent &intent);
  Accord reduce_slabs(const Intent &intent, const void *in, void *out, size_t size,
                      const Reduction &reduction);
  Accord broadcast_slabs(const Intent &intent, void *buffer);

  template <class Body>
  void perform(Kind kind, Body body);
  bool suits_agents(const wire::Call &call);
  Mesh::Memory memory_for(size_t size) const;
  void check_root(int root) const;

  client::Group &group_;
  std::mutex mutex_;
  muster_algorithm_t algorithm_ = MUSTER_AUTOMATIC;
  std::optional<Mesh> mesh_;
  Fault broken_;
  // The partial results of a reduce, on a rank that is not its root.
  Bytes scratch_;
};

}  // namespace muster::collective
