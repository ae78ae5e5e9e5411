// The agent's half of PMIx: it carries out, on core::Node, what the node's PMIx server asks for.
// It works without a server too, because other nodes may ask about ranks that never speak PMIx.
#pragma once

#include "core/node.hpp"
#include "proto/pmix/messages.hpp"

namespace muster::dialect::pmix {

class Bridge : NonCopyable {
 public:
  using Send = std::function<void(const wire::pmix::ToServer &)>;

  Bridge(core::Node &node, core::Transport &transport);

  void server_started(Send send);
  void receive(const wire::pmix::ToAgent &message);
  void rank_exited(Rank rank);

 private:
  // Another node's question about one of this node's ranks.
  struct Demand {
    NodeId from;
    uint64_t their_id;
    Rank rank;
    Timer timer;
  };

  void handle(const wire::pmix::Reply &reply);
  void handle(const wire::pmix::Modex &modex);
  void handle(const wire::pmix::Collect &collect);
  void handle(const wire::pmix::Name &name);
  void handle(const wire::pmix::Connected &connected);
  void handle(const wire::pmix::Finalized &finalized);
  void handle(const wire::pmix::Waiting &waiting);
  void handle(const wire::pmix::Over &over) { hidden_waits_.erase(over.id); }
  void handle(const wire::step::Abort &abort);
  static void handle(const wire::step::AgentFailed &broken);

  GroupId define(wire::Operation operation, View name, const RankSet &members);
  void demanded(NodeId from, const wire::step::RpcRequest &ask);
  void expire_soon(uint64_t id, Demand &demand);
  void or_refuse(uint64_t id, const std::function<void()> &action);
  core::PublishCache::Done replier(uint64_t id);

  core::Node &node_;
  core::Transport &transport_;
  Send send_;
  uint64_t last_id_ = 0;
  std::map<uint64_t, Demand> demands_;
  // By the ids of their Waiting and their Name.
  std::map<uint64_t, core::WaitHandle> hidden_waits_;
  std::map<uint64_t, core::WaitHandle> lookups_;
};

}  // namespace muster::dialect::pmix
