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

  static auto fields(auto &m) {
    return std::tie(m.group, m.round, m.call, m.first_rank, m.error, m.parts);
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

// In place of a large Broadcast: one of `count` pieces of its parts. See
// exchange/pipelined_bcast.hpp.
struct Segment {
  static constexpr uint8_t kType = 24;
  static constexpr bool kIsUnrequested = true;

  GroupId group = kWorld;
  uint64_t round = 0;
  uint32_t index = 0;
  uint32_t count = 0;
  SharedBytes bytes = share({});

  static auto fields(auto &m) { return std::tie(m.group, m.round, m.index, m.count, m.bytes); }
};

}  // namespace muster::exchange
