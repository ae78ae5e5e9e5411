// The agent's half of PMIx: it carries out, on core::Node, what the node's PMIx server asks for.
// It works without a server too, because other nodes may ask about ranks that never speak PMIx.
#pragma once

#include "core/node.hpp"
#include "proto/pmix/messages.hpp"

namespace muster::pmix {

class Service : NonCopyable {
 public:
  using Send = std::function<void(const wire::pmix::ToServer &)>;

  explicit Service(core::Node &node);

  void server_started(Send send);
  void receive(const wire::pmix::ToAgent &message);
  void rank_exited(Rank rank);

 private:
  // Another node's question about one of this node's ranks.
  struct RemoteRequest {
    step::RpcServer::Caller caller;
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
  void handle(const health::RankAbort &abort);
  static void handle(const health::AgentFailed &broken);

  GroupId define(wire::Operation operation, View name, const RankSet &members);
  void compact_other_subsets(GroupId group);
  void requested(step::RpcServer::Caller caller, Rank rank);
  void expire_soon(uint64_t id, RemoteRequest &remote);
  void or_refuse(uint64_t id, const std::function<void()> &action);
  step::RpcClient::Done replier(uint64_t id);

  core::Node &node_;
  step::Transport &transport_;
  Send send_;
  uint64_t last_id_ = 0;
  // The unnamed groups that have been defined since they were last compacted.
  std::set<GroupId> subsets_;
  std::map<uint64_t, RemoteRequest> remote_requests_;
  // By the ids of their Waiting and their Name.
  std::map<uint64_t, health::WaitHandle> hidden_waits_;
  std::map<uint64_t, health::WaitHandle> lookups_;
};

}  // namespace muster::pmix
