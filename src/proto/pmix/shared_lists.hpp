// The values in SharedFiles for the clients of one encoding: a list of records for each rank.
//
// Clients read while the agent writes, and the agent takes no lock. That is safe because a record
// is complete before the list's head points to it, and afterwards only its flag "replaced" changes.
// The newest record comes first, and clients search from there.
#pragma once

#include <unordered_map>

#include "proto/pmix/messages.hpp"
#include "proto/pmix/shared_files.hpp"

namespace muster::pmix {

class SharedLists : NonCopyable {
 public:
  // Stands for the job, in place of a rank.
  static constexpr Rank kJob = UINT32_MAX;

  SharedLists(SharedFiles &files, Encoding encoding, size_t ranks);

  Encoding encoding() const { return encoding_; }
  void clear();

  // Starts the lists of these ranks with one copy of the key-values.
  void start(std::span<const Rank> ranks, View key_values);

  // Ignores a record that is no newer than the list's. If there is no room, it throws, and clients
  // then find no value for the key and ask the agent.
  void add(Rank rank, const Record &record);

  // The size of the records that newer ones have replaced.
  size_t wasted() const { return wasted_; }

 private:
  struct Latest {
    uint64_t serial = 0;
    // 0 if the value had no room.
    size_t offset = 0;
  };
  using Keys = std::unordered_map<std::string, Latest>;

  SharedFiles::Head &head_of(Rank rank) { return heads_[static_cast<Rank>(rank + 1)]; }
  size_t write(View key, Value value, uint64_t serial, size_t next);
  size_t push(Rank rank, const Record &record);
  void mark_replaced(Rank rank, size_t offset);
  Keys &keys_of(Rank rank);

  SharedFiles &files_;
  Encoding encoding_;
  // What precedes a value, in this encoding.
  Bytes item_;
  std::span<SharedFiles::Head> heads_;
  // By rank, the highest serial so far.
  std::vector<uint64_t> newest_;
  // Only for the ranks that have sent a key twice.
  std::unordered_map<Rank, Keys> keys_;
  size_t wasted_ = 0;
};

}  // namespace muster::pmix
