// The backend of a program that has no launcher: a world of one rank. It replies as an agent would.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "lib/client/backend.hpp"
#include "lib/client/fork.hpp"
#include "table/table_writer.hpp"

namespace muster::client {

class SingletonBackend : public Backend {
 public:
  SingletonBackend();

  wire::local::Reply call(const wire::local::Request &request) override;
  void put(GroupId group, const wire::Entry &entry) override;

 private:
  struct Keys {
    std::map<std::pair<Bytes, Bytes>, Bytes> staged;
    table::TableWriter table;
  };

  // All handles of the process share one State, as all handles in a step share its keys. A forked
  // child starts with a copy of the world's keys. Guarded by fork_mutex().
  struct State {
    OwnerProcess owner;
    std::condition_variable publication;
    std::map<GroupId, Keys> groups;
    std::map<Bytes, Bytes, std::less<>> published;
    GroupId last_group = kWorld;
  };
  static State &state();
  static State *copy_for_child(const State &parents);

  static void fence(Keys &keys);
  static void publish(const wire::local::Publish &publish);
  static Bytes fetch(const wire::local::Fetch &fetch, std::unique_lock<std::mutex> &lock);
};

}  // namespace muster::client
