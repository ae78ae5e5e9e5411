// Leaves out of a fence what its group has already been sent.
//
// For every fence libpmix hands over all that the node's ranks have ever committed, so each fence
// would be slower than the last. Data that cannot be read here goes whole.
#pragma once

#include <map>
#include <mutex>

#include "util/rank_set.hpp"

namespace muster::pmix {

class Delta {
 public:
  struct Trimmed {
    Bytes data;
    uint64_t version = 0;
  };

  Trimmed trim(const RankSet &members, View data);

  // The fence has succeeded, so the group has everything up to that version.
  void delivered(const RankSet &members, uint64_t version);

 private:
  struct Value {
    Bytes packed;
    uint64_t changed_at = 0;
  };

  std::mutex mutex_;
  uint64_t version_ = 0;
  std::map<std::pair<Rank, std::string>, Value> values_;
  std::map<std::string, uint64_t> delivered_;
};

}  // namespace muster::pmix
