// The algorithms, as plans: what one rank sends and receives, step by step. There is no I/O here.
//
// A plan reads the rank's `in` and leaves the result in its `out`. It fixes the order of every
// operation, so results repeat. It never counts on a link's buffer: the ranks' plans can be carried
// out even if each send has to wait for its receive.
#pragma once

#include <muster/muster.h>

#include <span>
#include <vector>

#include "util/types.hpp"

namespace muster::comm {

// In bytes. An empty one is not transferred.
struct Range {
  size_t offset = 0;
  size_t size = 0;
};

enum class Buffer : uint8_t { in, out };

inline constexpr uint32_t kNobody = UINT32_MAX;

// A send and a receive, under way together. Either may be left out.
struct Step {
  struct Send {
    uint32_t to = kNobody;
    Range range{};
    Buffer from = Buffer::out;
  };

  enum class Use : uint8_t { copy, mine_op_theirs, theirs_op_mine };

  // It writes to `out`.
  struct Receive {
    uint32_t from = kNobody;
    Range range{};
    Use use = Use::copy;
    Buffer mine = Buffer::out;
  };

  Send send{};
  Receive receive{};
};

using Plan = std::vector<Step>;

// The plans of one rank in a group of two or more.
class Planner {
 public:
  // `nodes` has each rank's node.
  Planner(std::span<const NodeId> nodes, uint32_t rank);

  bool spans_nodes() const { return node_count() > 1; }

  // For an allreduce of `size` bytes. All ranks choose alike.
  muster_algorithm_t choose(size_t size) const;

  // `unit` is the size of an element, which no range splits.
  Plan allreduce(muster_algorithm_t algorithm, size_t size, size_t unit) const;
  Plan reduce(size_t size, size_t unit, uint32_t root) const;
  Plan broadcast(size_t size, uint32_t root) const;
  // `out` starts with this rank's own block in its place.
  Plan allgather(size_t block) const;

 private:
  // Some ranks in a circle, as one of them sees it.
  struct Ring {
    uint32_t size;
    uint32_t position;
    uint32_t previous;
    uint32_t next;
  };

  struct Family {
    uint32_t parent = kNobody;
    std::vector<uint32_t> children;
    size_t depth = 0;
  };

  enum class Flow { up, down, both };

  std::span<const uint32_t> ranks_on(uint32_t node) const;
  std::pair<uint32_t, uint32_t> seat_of(uint32_t rank) const;
  uint32_t node_count() const { return static_cast<uint32_t>(starts_.size() - 1); }
  void find_rings();
  Family family(uint32_t root) const;

  Plan doubling(size_t size) const;
  Plan tree(Flow flow, size_t size, size_t unit, uint32_t root) const;
  Plan rings(size_t size, size_t unit) const;
  void add_rings(Plan &plan, size_t level, Range range, size_t unit) const;

  // The ranks, node by node, and where in that order each node starts.
  std::vector<uint32_t> order_;
  std::vector<uint32_t> starts_;
  // Each rank's place in `order_`.
  std::vector<uint32_t> places_;
  uint32_t rank_;
  std::vector<Ring> rings_;
};

}  // namespace muster::comm
