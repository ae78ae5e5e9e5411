// A node's side of publish and fetch, and of its other questions.
//
// A fetch climbs the world's tree until it meets a copy, or waits at the hub. Each node asks upward
// once for a key, however many want it, and keeps the answer. When the node above is gone the
// question goes to the one above that.
#pragma once

#include <map>
#include <set>

#include "health/node_reporter.hpp"
#include "util/tree.hpp"

namespace muster::core {

class PublishCache : NonCopyable {
 public:
  // The value is null after a fault.
  using Done = std::function<void(const Error &, const SharedBytes &value)>;
  using FetchId = uint64_t;

  PublishCache(NodeId self, Tree tree, Transport &transport, Reporter &reporter);

  // `key` is shelved. `done` may be called before this returns.
  FetchId fetch(Rank rank, const Bytes &key, std::optional<Duration> timeout, Done done);
  // Does nothing for a fetch that has ended.
  void cancel(FetchId id);

  struct Route {
    NodeId to;
    std::optional<Duration> timeout;
  };
  FetchId ask(Rank rank, wire::step::Method method, View key, View value, Done done,
              Route route = {kHub, std::nullopt});

  void receive(NodeId from, const wire::step::FetchRequest &want);
  void receive(const wire::step::FetchReply &found);
  void receive(const wire::step::RpcResponse &answer);
  void node_gone(NodeId node);

  // Adds the fetches that have no timeout of their own.
  void list_waits(Reporter::Waits &waits) const;
  void fail_wait(const wire::step::WaitFailed &failed);

 private:
  struct Waiter {
    Rank rank;
    Bytes key;
    Done done;
    Timer timer{};
    NodeId asked = kHub;
  };

  struct Demand {
    std::set<FetchId> fetches;
    std::vector<NodeId> nodes;
  };

  uint64_t add_waiter(Rank rank, View key, Done done);
  std::optional<Waiter> take_waiter(uint64_t id);
  Demand &demand(View key);
  void expire(FetchId id);

  Tree tree_;
  Transport &transport_;
  Reporter &reporter_;
  NodeId upstream_;
  uint64_t last_id_ = 0;
  std::map<Bytes, SharedBytes, std::less<>> copies_;
  std::map<Bytes, Demand, std::less<>> demands_;
  std::map<uint64_t, Waiter> waiters_;
  std::map<Rank, size_t> waits_by_rank_;
};

}  // namespace muster::core
