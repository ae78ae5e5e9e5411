// What one client has been sent of the store, and what to send it next.
//
// A client keeps every value in a reply, and asks only for those that it lacks. One request costs
// as much as taking in many values, so a client that reads most ranks should get them all at once,
// and one that reads a few should not. The server cannot know which it has. So it answers rank by
// rank until the requests since the last fence have cost as much as all the rest would, and then
// sends the rest. For any pattern of reads, that costs at most twice as much as the better choice.
#pragma once

#include "proto/pmix/job_data.hpp"
#include "proto/pmix/node_store.hpp"

namespace muster::pmix {

class ClientCache {
 public:
  ClientCache(Store &store, Proc client) : store_(store), client_(client) {}

  void fenced() { requests_ = 0; }

  // Adds to a GET's reply the key, which the store must have, and whatever is sent along with it.
  void add_reply(Packer &out, Rank rank, View key, const JobData &job);

  // Adds all of a rank's values as key-values, whether or not the client has them.
  void add_all_of(Packer &out, Rank rank) const;

 private:
  void add_unsent(Packer &out, Rank rank, const Store::Table &table, View except = {});
  bool is_worth_sending_all() const;

  Store &store_;
  Proc client_;
  // The client has every value that was added up to this volume() of the store...
  uint64_t has_all_until_ = 0;
  // ...and, of these ranks, up to a later one.
  std::unordered_map<Rank, uint64_t> has_until_;
  // The volume that it has been sent since has_all_until_.
  uint64_t sent_ = 0;
  uint64_t requests_ = 0;
};

}  // namespace muster::pmix
