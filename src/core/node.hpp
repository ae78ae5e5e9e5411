// One node's share of a step: what every dialect translates onto.
//
// A call that throws has changed nothing. A `done` callback may run before its call returns, and
// must not call back into the node.
#pragma once

#include "exchange/allgather.hpp"
#include "exchange/split.hpp"
#include "health/node_ranks.hpp"
#include "health/node_waits.hpp"
#include "kvs/node_publish.hpp"
#include "kvs/node_store.hpp"
#include "proto/torch/node_cache.hpp"
#include "step/layout.hpp"
#include "util/settings.hpp"
#include "wire/local.hpp"

namespace muster::core {

// As in wire::step::PollReply.
enum class ProcState { active, blocked, stopped };

class Node : NonCopyable {
 public:
  struct Identity {
    std::string step;
    NodeId id = 0;
    uint32_t node_count = 0;
    uint32_t size = 0;
    wire::NodeEntry entry;
  };

  Node(Identity identity, const Settings &settings, Transport &transport);

  const Identity &identity() const { return identity_; }
  RankTable &rank_table() { return rank_table_; }
  PublishCache &publish_cache() { return publish_cache_; }
  Allgather &allgather() { return allgather_; }
  Store &store() { return store_; }
  Cache &torch() { return torch_; }
  WaitRegistry &wait_registry() { return wait_registry_; }

  // Defines a group of all ranks, whose rounds are counted apart from those of any other. With
  // a `name`, that is what reports call its rounds.
  void duplicate_world(GroupId group, View name = {});

  // The node has joined the step.
  void start() { reporter_.start(); }
  void exited(Rank rank, const TaskEnd &ending);

  // Without a stamp, the put counts as made now.
  void put(GroupId group, Rank rank, const table::Record &record,
           std::optional<uint64_t> stamp = std::nullopt);
  void fence(GroupId group, Rank rank, Allgather::Done done);

  // A rank that opts out, with a negative colour, gets a subgroup with no members.
  void split(GroupId group, Rank rank, SplitArguments arguments,
             std::function<void(const Error &, const Subgroup &)> done);
  void release(GroupId group, Rank rank);
  void release_subgroups(Rank rank);

  // That of a world handle which the rank makes now.
  wire::local::Turn turn(Rank rank);
  void end_turn(Rank rank);

  // Waits until every node has joined. The layout is null after a fault, and else lasts.
  void with_layout(Rank rank, std::function<void(const Error &, const Layout *)> done);

  // Only after with_layout() has given it.
  const Layout &layout() const { return layout_.value(); }

  // Names who answers the questions that other nodes ask of this one.
  void on_ask(std::function<void(NodeId, const wire::step::RpcRequest &)> handler) {
    on_ask_ = std::move(handler);
  }

  // Names who can tell, at a roll call, what a living rank's processes are doing.
  void on_poll(std::function<ProcState(Rank)> inspect) { inspect_ = std::move(inspect); }

  void receive(NodeId from, const Message &message);

  // No more messages will pass between this node and that one.
  void node_gone(NodeId node);

 private:
  Reporter::Waits current_waits() const;
  void answer(const wire::step::PollRequest &request);

  Identity identity_;
  Transport &transport_;
  Reporter reporter_;
  RankTable rank_table_;
  Store store_;
  Allgather allgather_;
  PublishCache publish_cache_;
  Cache torch_;
  WaitRegistry wait_registry_{reporter_};
  std::optional<Layout> layout_;
  std::map<GroupId, std::string> round_names_;
  std::map<Rank, std::set<GroupId>> subgroups_;
  std::map<Rank, wire::local::Turn> turns_;
  std::function<void(NodeId, const wire::step::RpcRequest &)> on_ask_;
  std::function<ProcState(Rank)> inspect_;
  uint32_t last_serial_ = 0;
};

}  // namespace muster::core
