// The messages of a round. A group's rounds count from 0.
#pragma once

#include "wire/records.hpp"

namespace muster::exchange {

// Up the tree: all ranks of a subtree have made the call. `first_rank` is one of them, to be named
// if the calls do not match.
struct Gather {
  static constexpr uint8_t kType = 6;

  GroupId group = kWorld;
  uint64_t round = 0;
  wire::Call call;
  Rank first_rank = 0;
  Error error;
  View parts;
  // Bytes of further parts, which the subtree keeps until it gets a Collect.
  uint64_t withheld = 0;
  uint64_t withheld_for_second_tree = 0;

  static auto fields(auto &m) {
    return std::tie(m.group, m.round, m.call, m.first_rank, m.error, m.parts, m.withheld,
                    m.withheld_for_second_tree);
  }
};

// Down the tree: all parts, in rank order.
struct Broadcast {
  static constexpr uint8_t kType = 7;

  GroupId group = kWorld;
  uint64_t round = 0;
  Error error;
  View parts;

  static auto fields(auto &m) { return std::tie(m.group, m.round, m.error, m.parts); }
};

// The round has no error, and its result of `total` bytes is pipelined. A node sends this to its
// parent and its children as soon as it knows, from a Collect or a Segment.
struct Collect {
  static constexpr uint8_t kType = 43;

  GroupId group = kWorld;
  uint64_t round = 0;
  uint64_t total = 0;
  uint64_t total_in_second_tree = 0;

  static auto fields(auto &m) {
    return std::tie(m.group, m.round, m.total, m.total_in_second_tree);
  }
};

// In place of a large Broadcast: some of the result. See exchange/pipelined_bcast.hpp.
struct Segment {
  static constexpr uint8_t kType = 24;
  static constexpr bool kIsUnrequested = true;

  Collect of;
  bool takes_second_tree = false;
  // A sequence of Run.
  SharedBytes runs = share({});

  static auto fields(auto &m) { return std::tie(m.of, m.takes_second_tree, m.runs); }
};

// A segment of withheld parts, on its way up the tree to the root.
struct UpwardSegment : Segment {
  static constexpr uint8_t kType = 44;
};

}  // namespace muster::exchange
