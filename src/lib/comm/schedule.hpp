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

inline constexpr uint32_t kNoRank = UINT32_MAX;

// A send and a receive, under way together. Either may be left out.
struct ScheduleStep {
  struct Send {
    uint32_t to = kNoRank;
    Range range{};
    Buffer from = Buffer::out;
  };

  enum class Action : uint8_t { copy, mine_op_theirs, theirs_op_mine };

  // It writes to `out`.
  struct Receive {
    uint32_t from = kNoRank;
    Range range{};
    Action action = Action::copy;
    Buffer mine = Buffer::out;
  };

  Send send{};
  Receive receive{};
};

using Schedule = std::vector<ScheduleStep>;

// The plans of one rank in a group of two or more.
class ScheduleBuilder {
 public:
  // `nodes` has each rank's node.
  ScheduleBuilder(std::span<const NodeId> nodes, uint32_t rank);

  bool spans_nodes() const { return node_count() > 1; }

  // For an allreduce of `size` bytes. All ranks choose alike.
  muster_algorithm_t choose(size_t size) const;

  // `unit` is the size of an element, which no range splits.
  Schedule allreduce(muster_algorithm_t algorithm, size_t size, size_t unit) const;
  Schedule reduce(size_t size, size_t unit, uint32_t root) const;
  Schedule broadcast(size_t size, uint32_t root) const;
  // `out` starts with this rank's own block in its place.
  Schedule allgather(size_t block) const;

 private:
  // Some ranks in a circle, as one of them sees it.
  struct Ring {
    uint32_t size;
    uint32_t position;
    uint32_t previous;
    uint32_t next;
  };

  struct TreeLinks {
    uint32_t parent = kNoRank;
    std::vector<uint32_t> children;
    size_t depth = 0;
  };

  enum class Flow { up, down, both };

  std::span<const uint32_t> ranks_on(uint32_t node) const;
  std::pair<uint32_t, uint32_t> locate(uint32_t rank) const;
  uint32_t node_count() const { return static_cast<uint32_t>(starts_.size() - 1); }
  void find_rings();
  TreeLinks tree_links(uint32_t root) const;

  Schedule doubling(size_t size) const;
  Schedule tree(Flow flow, size_t size, size_t unit, uint32_t root) const;
  Schedule rings(size_t size, size_t unit) const;
  void add_rings(Schedule &schedule, size_t level, Range range, size_t unit) const;

  // The ranks, node by node, and where in that order each node starts.
  std::vector<uint32_t> order_;
  std::vector<uint32_t> starts_;
  // Each rank's place in `order_`.
  std::vector<uint32_t> positions_;
  uint32_t rank_;
  std::vector<Ring> rings_;
};

}  // namespace muster::comm
