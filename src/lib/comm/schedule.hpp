// The collective algorithms, as schedules: what one rank sends and receives, step by step. No I/O.
//
// A schedule reads the rank's `in` and leaves the result in its `out`. It fixes the order of every
// operation, so results are reproducible. It does not rely on buffering in the links: the ranks'
// schedules complete even if each send has to wait for its receive.
#pragma once

#include <muster/muster.h>

#include <span>
#include <vector>

#include "util/types.hpp"

namespace muster::comm {

// A part of a buffer, in bytes. An empty range is not transferred.
struct Range {
  size_t offset = 0;
  size_t size = 0;
};

enum class Buffer : uint8_t { in, out };

inline constexpr uint32_t kNoRank = UINT32_MAX;

// A send and a receive that run concurrently. Either may be left out.
struct ScheduleStep {
  struct Send {
    uint32_t to = kNoRank;
    Range range{};
    Buffer from = Buffer::out;
  };

  enum class Action : uint8_t { copy, mine_op_theirs, theirs_op_mine };

  // The received bytes, or their combination with `mine`, are written to `out`.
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

// Builds the schedules of one rank in a group of two or more.
class ScheduleBuilder {
 public:
  // `nodes` has each rank's node.
  ScheduleBuilder(std::span<const NodeId> nodes, uint32_t rank);

  // The algorithm for an allreduce of `size` bytes. All ranks get the same answer.
  muster_algorithm_t choose(size_t size) const;

  // `unit` is the size of an element, which no range splits.
  Schedule allreduce(muster_algorithm_t algorithm, size_t size, size_t unit) const;
  Schedule reduce(size_t size, size_t unit, uint32_t root) const;
  Schedule broadcast(size_t size, uint32_t root) const;
  // `out` must already hold this rank's block, at the block's offset.
  Schedule allgather(size_t block) const;

 private:
  // A ring, from the view of this rank.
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
  // Each rank's index in `order_`.
  std::vector<uint32_t> positions_;
  uint32_t rank_;
  std::vector<Ring> rings_;
};

}  // namespace muster::comm
