// PMIx's collectives, as rounds of the exchange::Allgather. Each operation, name and set of members
// is a group of its own, so that collectives over different ranks can run at the same time.
//
// A PMIx call can be cancelled, by its timeout or by its client's death, but a rank cannot leave a
// round. So the rank stays in it, no longer counted as waiting, and the round is marked as
// cancelled. When the last member has arrived, that round ends everywhere without a result, and the
// calls that are still open enter the next. The root of the group's tree decides whether a
// cancellation came in time, so a collective succeeds for all members or for none.
#pragma once

#include <list>

#include "core/node.hpp"
#include "proto/pmix/node_store.hpp"

namespace muster::pmix {

class Collectives : NonCopyable {
 public:
  struct Call {
    // Identifies the connection, for cancel_if().
    uint64_t program;
    Rank rank;
    wire::Operation operation;
    // Empty except for a PMIx group.
    std::string name;
    RankSet members;
    std::optional<Duration> timeout;
    // Called each time that the call enters a round.
    std::function<Bytes()> make_part;
    // Called once. A fence's parts are in the store by then.
    std::function<void(const Error &, View parts)> done;
    // Whether the caller would rather go on without members that have died.
    bool can_shrink = false;
  };

  Collectives(core::Node &node, Store &store);

  // The node must have the layout, and `rank` must be a member.
  void start(Call call);

  // Ends the matching calls with `error`, except those whose round completes first.
  void cancel_if(const std::function<bool(const Call &)> &matches, const Error &error);

 private:
  struct OpenCall {
    uint64_t id;
    Call call;
    Timer timer{};
    Error cancelled_with{};
  };

  // One rank's calls in one group. Only the first can be in a round.
  struct Queue {
    std::list<OpenCall> calls;
    // The round that the rank is in, and the call for which it entered. That call may have ended.
    std::optional<uint64_t> round;
    uint64_t entered_for = 0;
  };
  using Key = std::pair<GroupId, Rank>;

  void define(GroupId group, const Call &call);
  void advance(Key key);
  void advance_soon(Key key);
  void on_result(Key key, const exchange::RoundResult &result);
  Error store_once(GroupId group, uint64_t round, const Call &call,
                   const exchange::RoundResult &result);
  void cancel(Key key, uint64_t id, const Error &error);
  OpenCall *find(Key key, uint64_t id);
  void finish(Key key, uint64_t id, const Error &error, View parts = {});

  core::Node &node_;
  Store &store_;
  std::map<Key, Queue> queues_;
  uint64_t last_id_ = 0;
  // The unnamed groups that have been defined since they were last compacted.
  std::set<GroupId> subsets_;
  // The fence whose parts were stored last, and what came of that.
  std::pair<GroupId, uint64_t> stored_{};
  Error store_error_;
  // A round's callback must not enter another round, so this timer does that for these queues.
  std::set<Key> to_advance_;
  Timer advance_timer_;
  bool is_in_callback_ = false;
};

}  // namespace muster::pmix
