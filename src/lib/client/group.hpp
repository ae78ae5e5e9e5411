// The state behind a handle: a set of ranks with its own numbering and its own keys. Calls throw
// Exception.
//
// The path of one key:
// 1. put() sends the key and the value to the Backend, which is normally the node's agent.
// 2. fence() sends a Fence request, and blocks.
// 3. The agents allgather all ranks' puts. Each writes them to its node's shared table, and
//    replies.
// 4. fence() maps the table again if the agent has moved it to a new file.
// 5. get() finds the value in the mapped table, with no system call.
#pragma once

#include <atomic>
#include <functional>

#include "lib/client/shared_table.hpp"
#include "util/limits.hpp"

namespace muster::client {

// What a collective call gives the other ranks when `bad_rank` has passed a bad argument.
Error bad_argument_error(uint32_t bad_rank);

class Group : NonCopyable {
 public:
  // The world, or else the subgroup that split() described.
  explicit Group(std::shared_ptr<Backend> backend, wire::local::Membership membership = {});

  const std::shared_ptr<Backend> &backend() const { return backend_; }
  GroupId id() const { return id_; }
  uint32_t rank() const { return rank_; }
  uint32_t size() const;
  uint32_t local_rank() const { return local_rank_; }
  uint32_t local_size() const { return local_size_; }
  Rank world_rank(uint32_t rank) const { return members_.empty() ? rank : members_.at(rank); }

  void put(table::Key key, View value);
  void fence();
  SharedTable &table() { return table_; }

  // Calls `use` with a view of the value in shared memory.
  template <class Use>
  void get(table::Key key, Use &&use) {
    limits::check_key(key.name);
    table_.read([&](const table::Table &table) {
      const std::optional<View> value = table.find(key);
      if (!value)
        fail(MUSTER_ERR_NOT_FOUND, "no rank put the key {} before a fence", quote(key.name));
      use(*value);
    });
  }

  void publish(View key, View value);
  wire::local::Reply fetch(View key, int timeout_ms);

  // One allgather through the agents. `take` gets each part that is not empty, with its rank in
  // this group. If `call.size` is not 0, every such part has that size.
  void exchange(const wire::Call &call, View part,
                const std::function<void(uint32_t rank, View part)> &take);

  // Takes this rank's place in the exchange() of `call`, which then throws on the other ranks.
  void report_bad_argument(const wire::Call &call);

  // Runs `check`, which throws for a bad argument to a call that starts with one of the three
  // functions below. The other ranks get the error too, in their round of `operation`.
  void check_arguments(wire::Operation operation, const std::function<void()> &check);

  // Runs `make` on rank 0. Every rank returns its value, or throws its error.
  Bytes broadcast_result(wire::Operation operation, const std::function<Bytes()> &make);

  // Runs `make` on every rank, and returns the values that are not empty, in rank order. If `make`
  // throws on any rank, all ranks throw the error of the lowest such rank.
  std::vector<Bytes> gather_results(wire::Operation operation, const std::function<Bytes()> &make);
  // As gather_results(), but throws if any value is empty.
  std::vector<Bytes> gather_all_results(wire::Operation operation,
                                        const std::function<Bytes()> &make);

  // Collective. The result has no members if `color` is negative.
  wire::local::Membership split(int color, int key);

  // Leaves the group. On return the agent has received all of this rank's puts.
  void release(bool ends_program = true);

  struct Peers {
    Fd listener;
    std::vector<Address> addresses;
  };
  // Collective. Opens a TCP listener on every rank. If any rank cannot listen, all fail.
  Peers listen(wire::Operation operation);

  // After an interrupted collective, this rank cannot know which call the others are in.
  void mark_interrupted() { interrupted_ = true; }
  void check_not_interrupted() const;

  // Whether every other rank is known to have started the program that this handle belongs to.
  bool has_synchronized() const { return id_ != kWorld || has_synchronized_; }

 private:
  wire::local::Reply join_round(const wire::local::Request &request);
  uint32_t rank_of(Rank world_rank) const;

  std::shared_ptr<Backend> backend_;
  GroupId id_;
  // Both are empty for the world. The second holds this group's ranks, sorted by world rank.
  std::vector<Rank> members_;
  std::vector<uint32_t> by_world_rank_;
  uint32_t rank_ = 0;
  uint32_t local_rank_ = 0;
  uint32_t local_size_ = 0;
  std::atomic<bool> interrupted_ = false;
  std::atomic<bool> has_synchronized_ = false;
  SharedTable table_;
};

}  // namespace muster::client
