// A node's copy of each group's keys, and the puts that are staged for the next fence. The path of
// a put:
//
// 1. put() stages the record under its group and rank.
// 2. When the rank enters a fence, core::Node::fence() calls take() to make the rank's
//    part of the round.
// 3. When the round completes, commit() writes all ranks' parts into the group's table.
// 4. A get reads table(). libmuster maps the table, and reads it without a request to the agent.
#pragma once

#include <map>

#include "table/table_writer.hpp"

namespace muster::kvs {

class Store {
 public:
  struct Value {
    uint64_t stamp = 0;
    Bytes bytes;
  };
  // Sorted by key space, then key. An empty key, which clears its space, thus comes before the puts
  // into that space.
  using Puts = std::map<std::pair<Bytes, Bytes>, Value>;

  // Throws if staging `size` more bytes would exceed the node's limit.
  void check_room(size_t size) const;

  // Of two puts of one key by one rank, the one with the later timestamp wins.
  void put(GroupId group, Rank rank, const table::Record &record, uint64_t stamp);

  // Call before reading a rank's pending puts for a fence. The rank's connections are read one
  // after another, so the fence can take a put made after `stamp` while an earlier put of the same
  // key is still unread. take() remembers the timestamps of such late puts, so that the earlier put
  // cannot overwrite them afterwards.
  void set_fence_start(uint64_t stamp) { fence_start_ = stamp; }

  // A rank's puts as its part of a fence, and each put's timestamp.
  struct Packed {
    Bytes part;
    std::vector<uint64_t> stamps;
  };

  // take() removes a rank's staged puts, and give_back() restores them if the fence failed.
  bool has_puts(GroupId group, Rank rank) const { return staged_.contains({group, rank}); }
  Packed take(GroupId group, Rank rank);
  void give_back(GroupId group, Rank rank, View part, std::span<const uint64_t> stamps);

  // Writes all ranks' parts into the table. Large `parts` cannot be read afterwards.
  void commit(GroupId group, View parts);

  const table::TableWriter &table(GroupId group) { return tables_[group]; }
  void forget(GroupId group);

 private:
  std::map<std::pair<GroupId, Rank>, Puts> staged_;
  size_t staged_bytes_ = 0;
  uint64_t fence_start_ = UINT64_MAX;
  std::map<std::pair<GroupId, Rank>, std::map<Puts::key_type, uint64_t>> late_puts_;
  std::map<GroupId, table::TableWriter> tables_;
};

}  // namespace muster::kvs
