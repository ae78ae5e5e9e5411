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

namespace muster::core {

// How a round ended. It lasts only as long as the call that it is passed to.
class Outcome {
 public:
  Outcome(Fault fault, View parts) : fault_(std::move(fault)), parts_(parts) {}
  Outcome(Fault fault, SharedBytes parts)
      : fault_(std::move(fault)), parts_(*parts), shared_(std::move(parts)) {}

  const Fault &fault() const { return fault_; }
  // So that a callback which needs no parts can take just the fault.
  operator const Fault &() const { return fault_; }
  // A sequence of wire::Part, in rank order.
  View parts() const { return parts_; }
  // A copy to keep, made once for all of the node's ranks.
  SharedBytes shared_parts() const;

 private:
  Fault fault_;
  View parts_;
  mutable SharedBytes shared_;
};

enum class Lifespan { until_released, one_round };

class Collectives : Pinned {
 public:
  using Done = std::function<void(const Outcome &)>;
  // Stores a fence's parts, before any waiter hears of it. What it throws fails the fence.
  using Commit = std::function<void(GroupId, View parts)>;

  Collectives(NodeId self, uint32_t fanout, const RankSet &local_ranks, Outside &outside,
              Reporter &reporter, Commit commit);

  // `nodes` are the members' nodes, ascending. Does nothing for a group that is known.
  void define(GroupId id, const RankSet &members, std::span<const NodeId> nodes,
              Lifespan lifespan = Lifespan::until_released);
  bool is_defined(GroupId id) const;

  // Enters the rank's next round. Throws, having changed nothing, if it may not.
  void enter(GroupId id, Rank rank, const wire::Call &call, View part, Done done);

  // The rank will enter no more rounds. True if that was the group's last rank on this node.
  bool release(GroupId id, Rank rank);

  // The rank has ended, and so leaves every group that it has not released.
  void withdraw(Rank rank);

  // Adds the rounds that local ranks are waiting in.
  void list_waits(Reporter::Waits &waits) const;
  // A round as a wait, with nobody in it yet.
  wire::step::Wait wait_in(GroupId id, uint64_t number, wire::Operation operation) const;
  uint64_t next_round(GroupId id, Rank rank) const { return groups_.at(id).seats.at(rank).entered; }
  std::vector<wire::step::Progress> progress() const;
  // Fails that round and all later ones of its group.
  void doom(const wire::step::Doomed &doomed);

  // Throws unless the rank is in the group and has not released it.
  void check_member(GroupId id, Rank rank) const;
  uint64_t completed(GroupId id) const { return groups_.at(id).completed; }
  // Throws if enter() would.
  void check_room(GroupId id, Rank rank) const;

  void receive(const wire::step::Gather &gather);
  void receive(const wire::step::Result &result);
  void receive(const wire::step::Slice &slice);

 private:
  struct Waiter {
    Rank rank;
    Done done;
  };

  struct Round {
    std::optional<wire::Call> call;
    Rank witness = 0;
    Fault fault;
    Bytes parts;
    std::vector<Waiter> waiters;
    size_t children_heard = 0;
    Slices slices;
    // Its outcome, if that has overtaken an earlier round's, which came another way.
    std::optional<Outcome> held;
  };

  struct Seat {
    uint64_t entered = 0;
    bool released = false;
  };

  // A child's message can arrive before this node learns of the group: it then has only rounds.
  struct Group {
    RankSet members;
    Lifespan lifespan = Lifespan::until_released;
    std::map<Rank, Seat> seats;
    std::optional<NodeId> parent;
    std::vector<NodeId> children;
    Cascade cascade;
    uint64_t completed = 0;
    std::map<uint64_t, Round> rounds;
    std::optional<wire::step::Doomed> doomed;
  };

  void depart(GroupId id, const Group &group, Rank rank);
  static void merge(Round &round, const wire::Call &call, Rank witness);
  static void check_size(Round &round);
  void advance(GroupId id, Group &group, uint64_t number);
  void conclude(GroupId id, Group &group, uint64_t number, const Outcome &outcome);
  void finish(GroupId id, Group &group, const Outcome &outcome);

  NodeId self_;
  uint32_t fanout_;
  RankSet local_ranks_;
  Outside &outside_;
  Reporter &reporter_;
  Commit commit_;
  std::map<GroupId, Group> groups_;
};

// "fence", or "broadcast of 8 bytes from root 2".
std::string name_of(wire::Operation operation);
std::string describe(const wire::Call &call);

}  // namespace muster::core
