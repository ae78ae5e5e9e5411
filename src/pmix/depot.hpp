// Keeps what fences have brought from libpmix, until a rank here asks about the node it came from.
//
// libpmix would unpack and store every key of every rank, with a linear search for each, though a
// node's ranks mostly read those of a few neighbours. The tap sees a get before libpmix does, and
// libpmix does its jobs in order, so data released at that moment is stored in time.
#pragma once

#include <map>
#include <mutex>

#include "step/layout.hpp"

namespace muster::pmix {

class Depot : NonCopyable {
 public:
  explicit Depot(const step::Layout &layout) : layout_(layout) {}

  // A fence's result: a sequence of wire::Part, each with one node's data.
  void hold(View parts);

  // These two do not wait for libpmix, so its own thread may call them.
  void release(Rank owner);
  void release_all();

 private:
  // Oldest first.
  using Fences = std::vector<Bytes>;

  void hand_to_libpmix(const Fences &fences);
  void drop_overwritten();

  const step::Layout &layout_;
  std::mutex mutex_;
  std::map<NodeId, Fences> held_;
  // Bytes: those that the last sweep left, and those taken in since.
  size_t swept_ = 0;
  size_t added_ = 0;
};

}  // namespace muster::pmix
