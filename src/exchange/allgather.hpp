// The one collective that fence, allgather, broadcast, split and ring are all made of: every member
// of a group brings a part, the parts go up a tree of nodes, and all of them come back down.
//
// A group's tree spans only the nodes of its members. So a node that has left is never in the way
// of a round that could still complete, and no round ever needs to be re-routed.
#pragma once

#include <map>
#include <vector>

#include "exchange/pipelined_bcast.hpp"
#include "health/node_reporter.hpp"
#include "wire/call_check.hpp"

namespace muster::exchange {

// How a round ended. It lasts only as long as the call that it is passed to.
class RoundResult {
 public:
  RoundResult(Error error, View parts) : error_(std::move(error)), parts_(parts) {}
  RoundResult(Error error, SharedBytes parts)
      : error_(std::move(error)), parts_(*parts), shared_(std::move(parts)) {}

  const Error &error() const { return error_; }
  // So that a callback which needs no parts can take just the fault.
  operator const Error &() const { return error_; }
  // A sequence of wire::Part, in rank order.
  View parts() const { return parts_; }
  // A copy to keep, made once for all of the node's ranks.
  SharedBytes shared_parts() const;

 private:
  Error error_;
  View parts_;
  mutable SharedBytes shared_;
};

enum class Lifespan { until_released, one_round };

class Allgather : NonCopyable {
 public:
  using Done = std::function<void(const RoundResult &)>;
  // Stores a fence's parts, before any waiter hears of it. What it throws fails the fence.
  using Commit = std::function<void(GroupId, View parts)>;

  Allgather(NodeId self, uint32_t fanout, const RankSet &local_ranks, step::Transport &transport,
            health::Reporter &reporter, Commit commit);

  // `nodes` are the members' nodes, ascending. Does nothing for a group that is known.
  void define(GroupId id, const RankSet &members, std::span<const NodeId> nodes,
              Lifespan lifespan = Lifespan::until_released);
  bool is_defined(GroupId id) const;
  // What reports call the group's rounds, in place of "fence 3" and the like.
  void name_rounds(GroupId id, View name) { groups_.at(id).round_name = name; }

  // Frees an idle group, all but the count of its rounds, from which a later define() goes on. Does
  // nothing, and returns false, while the group is in a round.
  bool compact(GroupId id);

  // Enters the rank's next round. Throws, having changed nothing, if it may not.
  void enter(GroupId id, Rank rank, const wire::Call &call, View part, Done done);

  // The rank will enter no more rounds. True if that was the group's last rank on this node.
  bool release(GroupId id, Rank rank);

  // The rank has ended, and so leaves every group that it has not released.
  void withdraw(Rank rank);

  // A round as a wait, with nobody in it yet.
  health::Wait wait_in(GroupId id, uint64_t number, wire::Operation operation) const;
  uint64_t next_round(GroupId id, Rank rank) const {
    return groups_.at(id).local_members.at(rank).entered;
  }
  std::vector<health::Progress> progress() const;

  // Throws unless the rank is in the group and has not released it.
  void check_member(GroupId id, Rank rank) const;
  uint64_t completed(GroupId id) const { return groups_.at(id).completed; }
  // Throws if enter() would.
  void check_room(GroupId id, Rank rank) const;

 private:
  struct Waiter {
    Rank rank;
    Done done;
  };

  struct Round {
    std::optional<wire::CallCheck<wire::Call>> calls;
    Error error;
    Bytes parts;
    std::vector<Waiter> waiters;
    size_t children_heard = 0;
    Reassembly segments;
    // Its outcome, if that has overtaken an earlier round's, which came another way.
    std::optional<RoundResult> held;

    const wire::Call &call() const { return calls->least().call; }
  };

  struct Member {
    uint64_t entered = 0;
    bool released = false;
  };

  // A child's message can arrive before this node learns of the group: it then has only rounds.
  struct Group {
    RankSet members;
    std::string round_name;
    Lifespan lifespan = Lifespan::until_released;
    std::map<Rank, Member> local_members;
    std::optional<NodeId> parent;
    std::vector<NodeId> children;
    PipelinedBcast pipeline;
    uint64_t completed = 0;
    std::map<uint64_t, Round> rounds;
    std::optional<health::WaitFailed> failed;
  };

  // What compact() leaves of a group.
  struct Compacted {
    uint64_t completed;
    uint32_t size;
    RankSet local_ranks;
  };

  void receive(const Gather &gather);
  void receive(const Broadcast &result);
  void receive(const Segment &segment);
  // Adds the rounds that local ranks are waiting in.
  void list_waits(health::Reporter::Waits &waits) const;
  // Fails that round and all later ones of its group.
  void fail_wait(const health::WaitFailed &failed);
  void depart(GroupId id, const Group &group, Rank rank);
  static void merge(Round &round, const wire::Call &call, Rank rank);
  static void check_size(Round &round);
  void advance(GroupId id, Group &group, uint64_t number);
  void conclude(GroupId id, Group &group, uint64_t number, const RoundResult &outcome);
  void finish(GroupId id, Group &group, const RoundResult &outcome);

  NodeId self_;
  uint32_t fanout_;
  RankSet local_ranks_;
  step::Transport &transport_;
  health::Reporter &reporter_;
  Commit commit_;
  std::map<GroupId, Group> groups_;
  std::map<GroupId, Compacted> compacted_;
};

// Groups of all ranks that a protocol keeps for itself have ids from here on. No split gives these.
inline constexpr GroupId kFirstReservedGroup = GroupId{1} << 62;

}  // namespace muster::exchange
