// The allgather on which fence, allgather, broadcast, split and ring are all built. Each member of
// a group contributes a part, and gets all parts back. The path of a round:
//
// 1. enter() adds a local rank's part to the round.
// 2. Once all local members and all child nodes have contributed, advance() sends the parent node a
//    Gather.
// 3. At the root, advance() sends the result down the tree as a Broadcast, which receive()
// forwards.
// 4. conclude() holds the result until earlier rounds have finished. finish() then commits a
//    fence's parts to the store, and runs the ranks' callbacks.
//
// A node withholds large parts from its Gather, so a round that is too large fails before they have
// moved. Otherwise the root sends a Collect, and start_pipeline() cuts each node's parts into
// segments. Those go up to the root and, unchanged, down a PipelinedBcast to all nodes.
//
// A group's tree spans only the nodes of its members. So a node that has left is never on the path
// of a round that could still complete, and no round ever needs to be re-routed.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "exchange/pipelined_bcast.hpp"
#include "exchange/runs.hpp"
#include "health/node_reporter.hpp"
#include "wire/call_check.hpp"

namespace muster::exchange {

// The result of a round. It is valid only during the callback that receives it.
class RoundResult {
 public:
  RoundResult(Error error, View parts) : error_(std::move(error)), parts_(parts) {}
  RoundResult(Error error, SharedBytes parts)
      : error_(std::move(error)), parts_(*parts), shared_(std::move(parts)) {}

  const Error &error() const { return error_; }
  // So that a callback which needs no parts can take just the Error.
  operator const Error &() const { return error_; }
  // A sequence of wire::Part, in rank order.
  View parts() const { return parts_; }
  // The parts in a buffer that outlives the callback. All of the node's ranks share one copy.
  SharedBytes shared_parts() const;

  // After MUSTER_ERR_MISMATCH: the part that this rank brought.
  View own_part;

 private:
  Error error_;
  View parts_;
  mutable SharedBytes shared_;
};

// The error code of a round that was cancelled.
inline constexpr int kCancelled = MUSTER_ERR_TIMEOUT;

enum class Lifespan { until_released, one_round };

class Allgather : NonCopyable {
 public:
  using Done = std::function<void(const RoundResult &)>;
  // Stores a fence's parts, before any rank's callback runs. An exception fails the fence. Nothing
  // reads the parts afterwards.
  using Commit = std::function<void(GroupId, View parts)>;

  Allgather(NodeId self, uint32_t fanout, const RankSet &local_ranks, step::Transport &transport,
            health::Reporter &reporter, Commit commit);

  // `nodes` are the members' nodes, ascending. Does nothing for a group that is already defined.
  void define(GroupId id, const RankSet &members, std::span<const NodeId> nodes,
              Lifespan lifespan = Lifespan::until_released);
  bool is_defined(GroupId id) const;
  // Sets the name of the group's rounds in reports, in place of "fence 3" and the like.
  void name_rounds(GroupId id, View name) { groups_.at(id).round_name = name; }

  // Frees an idle group but keeps its round count, from which a later define() continues. Does
  // nothing, and returns false, while the group is in a round.
  bool compact(GroupId id);

  // Enters the rank in its next round. Throws, having changed nothing, if check_room() fails.
  void enter(GroupId id, Rank rank, const wire::Call &call, Bytes part, Done done);

  // Makes a round end with kCancelled on all nodes, once every member has entered it. Returns false
  // if this node has already sent its Gather or, at the root, the result.
  bool cancel(GroupId id, uint64_t number);
  // Sets whether a rank that has entered a round is reported as waiting in it.
  void set_waiting(GroupId id, uint64_t number, Rank rank, bool is_waiting);

  // The rank will enter no more rounds. Returns true if it was the group's last rank on this node.
  bool release(GroupId id, Rank rank);

  // Call when the rank has exited. Reports that it has left every group that it had not released.
  void withdraw(Rank rank);

  uint64_t next_round(GroupId id, Rank rank) const {
    return groups_.at(id).local_members.at(rank).entered;
  }
  std::vector<health::Progress> progress() const;

  // Throws unless the rank is in the group and has not released it.
  void check_member(GroupId id, Rank rank) const;
  uint64_t completed(GroupId id) const { return groups_.at(id).completed; }
  // Throws unless the rank may enter another round: it must be a member, the group must not have
  // failed, and the rank must be below its limit of unfinished rounds.
  void check_room(GroupId id, Rank rank) const;

 private:
  struct Waiter {
    Rank rank;
    Done done;
    // An encoded wire::Part, until the round is known to have no error.
    SharedBytes part;
    bool is_waiting = true;
  };

  struct Round {
    uint64_t instance = health::new_instance();
    std::optional<wire::CallCheck<wire::Call>> calls;
    Error error;
    // What this node has yet to send up the tree or, at the root, down.
    Runs parts;
    uint64_t withheld_below = 0;
    uint64_t withheld_below_for_second_tree = 0;
    std::vector<Waiter> waiters;
    size_t children_received = 0;
    bool is_gathered = false;
    // That happened after a member was known to be lost.
    bool was_gathered_late = false;
    std::optional<PipelinedResult> pipelined;
    // The round's result, if it arrived before that of an earlier round. A Broadcast and Segments
    // take different routes, so one can overtake the other.
    std::optional<RoundResult> held;

    const wire::Call &call() const { return calls->least().call; }
  };

  struct Member {
    uint64_t entered = 0;
    bool released = false;
  };

  // A child's Gather can arrive before define() is called on this node. Only `rounds` is then set.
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

  // Null if the round has failed here, or is over.
  Round *find_round(GroupId id, uint64_t number);
  void receive(const Gather &gather);
  void receive(const Broadcast &result);
  void receive(const Segment &segment);
  void receive(const UpwardSegment &segment);
  void receive(NodeId from, const Collect &collect);
  // Does nothing the second time.
  void start_pipeline(const Group &group, Round &round, const Collect &collect);
  void conclude_if_complete(GroupId id, uint64_t number);
  void agents_lost(const RankSet &ranks);
  void node_gone(NodeId node);
  void contact_pipeline_parents(const Group &group, const Round &round);
  // Describes a round as a health::Wait, with no waiting ranks yet.
  health::Wait wait_in(GroupId id, uint64_t number, wire::Operation operation) const;
  bool would_need_a_lost_agent(const Group &group, const Round &round) const;
  // Adds the rounds that local ranks are waiting in.
  void list_waits(health::Reporter::Waits &waits) const;
  // Fails the round that `failed` names, and all later rounds of its group.
  void fail_wait(const health::WaitFailed &failed);
  void report_leave(GroupId id, const Group &group, Rank rank);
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
  // The ranks whose agents are lost, and the nodes from which nothing more can arrive.
  RankSet lost_;
  std::set<NodeId> gone_;
  std::map<GroupId, Group> groups_;
  std::map<GroupId, Compacted> compacted_;
};

// Ids from here on are for protocols' private duplicates of the world. A split never produces them.
inline constexpr GroupId kFirstReservedGroup = GroupId{1} << 62;

}  // namespace muster::exchange
