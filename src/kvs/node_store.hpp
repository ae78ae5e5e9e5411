// A node's copy of each group's keys, and the puts that wait for the next fence.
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
  // By space, then key: an empty key, which empties its space, thus comes before the puts into it.
  using Puts = std::map<std::pair<Bytes, Bytes>, Value>;

  // Throws unless `size` more bytes of puts may wait on this node.
  void check_room(size_t size) const;

  // Of two puts of one key by one rank, the one with the later stamp counts.
  void put(GroupId group, Rank rank, const table::Record &record, uint64_t stamp);

  // A rank's connections are read one after another, so while a fence is catching up on them a put
  // can overtake an earlier one. This says that the reading starts now: of puts made later than
  // this, the fence remembers the stamps, so that a straggler cannot undo them.
  void set_fence_start(uint64_t stamp) { fence_start_ = stamp; }

  // A rank's waiting puts. They can be given back, if the fence that took them failed.
  bool has_puts(GroupId group, Rank rank) const { return staged_.contains({group, rank}); }
  Puts take(GroupId group, Rank rank);
  void give_back(GroupId group, Rank rank, const Puts &puts);

  // As a fence's part, and a whole fence's parts into the table.
  static Bytes pack(const Puts &puts);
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
