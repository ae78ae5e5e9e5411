// A copy of the Store and of the job's data in shared memory, where clients of libpmix 3 and 4 read
// without a request. Such a client keeps no values of its own, so it never reads an outdated one.
//
// The copy is optional. A client that cannot open it uses requests instead, and so does a client
// that misses a key in it.
#pragma once

#include <list>

#include "proto/pmix/job_data.hpp"
#include "proto/pmix/node_store.hpp"
#include "proto/pmix/shared_lists.hpp"

namespace muster::pmix {

class SharedStore : public Store::Observer {
 public:
  SharedStore(core::Node &node, Store &store) : node_(node), store_(store) {}

  // For a task that is about to start. Empty if the node has no such store.
  std::string directory_for(Rank rank);

  // For a client that has opened the store, before it gets its job data. The first of each encoding
  // fills the store. `job` must outlive this object. Throws if there is no room for the job's data.
  void admit(const Greeting &client, const JobData &job, View temporary_directory);

 private:
  void on_value(Rank rank, const Record &record) override;
  void fill(SharedLists &lists);
  void reclaim_room();

  core::Node &node_;
  Store &store_;
  bool has_tried_files_ = false;
  std::optional<SharedFiles> files_;
  // One for each encoding that a client has.
  std::list<SharedLists> lists_;
  const JobData *job_ = nullptr;
  bool describes_all_ranks_ = false;
  std::string temporary_directory_;
};

}  // namespace muster::pmix
