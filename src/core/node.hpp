// One node's logic: the parts that every step has, and what every protocol translates onto. Other
// features attach themselves through transport(). The path of a fence:
//
// 1. put() holds a rank's keys in the kvs::Store.
// 2. fence() packs them as the rank's part of a round of the exchange::Allgather.
// 3. When the round's result arrives, the Store writes all parts into the shared table.
// 4. The ranks' callbacks run, and their protocols reply. A get then only reads the table.
//
// A call that throws has changed nothing. A `done` callback may run before its call returns, and
// must not call back into the node.
#pragma once

#include "exchange/allgather.hpp"
#include "exchange/split.hpp"
#include "health/node_proc.hpp"
#include "health/node_ranks.hpp"
#include "health/node_waits.hpp"
#include "kvs/node_publish.hpp"
#include "kvs/node_store.hpp"
#include "step/layout.hpp"
#include "util/settings.hpp"
#include "wire/local.hpp"

namespace muster::core {

class Node : NonCopyable {
 public:
  struct Identity {
    std::string step;
    NodeId id = 0;
    uint32_t node_count = 0;
    uint32_t size = 0;
    wire::NodeEntry entry;
  };

  // What only the agent can do for the node.
  struct Hooks {
    // Tells what a living rank's processes are doing, for a poll.
    std::function<health::ProcState(Rank)> proc_state = [](Rank) {
      return health::ProcState::active;
    };
    // Serves what the rank has already sent on its libmuster connections.
    std::function<void(Rank)> serve_pending = [](Rank) {};
  };

  Node(Identity identity, const Settings &settings, step::Transport &transport);

  const Identity &identity() const { return identity_; }
  // The tree of all nodes.
  Tree tree() const { return tree_; }
  Hooks &hooks() { return hooks_; }
  step::Transport &transport() { return transport_; }
  step::RpcClient &rpc() { return rpc_; }
  step::RpcServer &rpc_server() { return rpc_server_; }
  health::RankTable &rank_table() { return rank_table_; }
  health::WaitRegistry &wait_registry() { return wait_registry_; }
  exchange::Allgather &allgather() { return allgather_; }
  kvs::Store &store() { return store_; }
  kvs::PublishCache &publish_cache() { return publish_cache_; }

  // The node has joined the step.
  void start() { reporter_.start(); }
  void exited(Rank rank, const health::TaskEnd &end);

  // libmuster's puts get no reply, so a request that must come after them, on any of the rank's
  // connections, calls this first.
  void catch_up(Rank rank) { hooks_.serve_pending(rank); }

  // Without a stamp, the put counts as made now.
  void put(GroupId group, Rank rank, const table::Record &record,
           std::optional<uint64_t> stamp = std::nullopt);
  void fence(GroupId group, Rank rank, exchange::Allgather::Done done);

  // Defines a group of all ranks, whose rounds are counted apart from the world's.
  void duplicate_world(GroupId group);

  // A rank that opts out, with a negative colour, gets a subgroup with no members.
  void split(GroupId group, Rank rank, exchange::SplitArguments arguments,
             std::function<void(const Error &, const exchange::Subgroup &)> done);
  void release(GroupId group, Rank rank);
  void release_subgroups(Rank rank);

  // That of a world handle which the rank makes now.
  wire::local::ProgramEpoch turn(Rank rank);
  void end_turn(Rank rank);

  // Waits until every node has joined. The layout is null after an error, and else lasts.
  void with_layout(Rank rank, std::function<void(const Error &, const step::Layout *)> done);

  // Only after with_layout() has given it.
  const step::Layout &layout() const { return layout_.value(); }

 private:
  void answer(const health::PollRequest &request);

  Identity identity_;
  Tree tree_;
  Hooks hooks_;
  step::Transport &transport_;
  step::RpcClient rpc_{transport_};
  step::RpcServer rpc_server_{transport_};
  health::Reporter reporter_;
  health::RankTable rank_table_;
  kvs::Store store_;
  exchange::Allgather allgather_;
  kvs::PublishCache publish_cache_;
  health::WaitRegistry wait_registry_{transport_, reporter_};
  std::optional<step::Layout> layout_;
  std::map<Rank, std::set<GroupId>> subgroups_;
  std::map<Rank, wire::local::ProgramEpoch> turns_;
  uint32_t last_serial_ = 0;
};

}  // namespace muster::core
