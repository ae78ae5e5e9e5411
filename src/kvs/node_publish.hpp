// A node's side of publish and fetch. The path of a fetch:
//
// 1. If the node has the key in its cache, that is the answer.
// 2. Otherwise it sends a FetchRequest to its parent in the world's tree, once for each key however
//    many ranks and children want it. If the parent is gone, it asks the node above that.
// 3. The request climbs until it meets a cached copy, or waits at the hub's PublishStore.
// 4. The FetchReply comes back the same way, and each node caches it.
//
// A publish is an RPC straight to the hub, where the key outlives its node.
#pragma once

#include <map>
#include <set>

#include "health/node_reporter.hpp"
#include "kvs/messages.hpp"
#include "step/rpc.hpp"
#include "util/tree.hpp"

namespace muster::kvs {

// Keys start with their health::KeySpace.
class PublishCache : NonCopyable {
 public:
  using Done = step::RpcClient::Done;
  using FetchId = uint64_t;

  PublishCache(NodeId self, Tree tree, step::Transport &transport, step::RpcClient &rpc,
               health::Reporter &reporter);

  void publish(Rank rank, View key, View value, Done done);

  // `done` may be called before this returns.
  FetchId fetch(Rank rank, const Bytes &key, std::optional<Duration> timeout, Done done);
  // `done` is then never called. Does nothing for a fetch that has ended.
  void cancel(FetchId id) { take_fetch(id); }

 private:
  struct Fetch {
    Rank rank;
    Bytes key;
    Done done;
    Timer timer{};
  };

  // Who waits for a key that has been requested from upstream.
  struct Subscribers {
    std::set<FetchId> fetches;
    std::vector<NodeId> nodes;
  };

  Subscribers &request(View key);
  std::optional<Fetch> take_fetch(FetchId id);
  void finish(FetchId id, const Error &error, const SharedBytes &value);
  void expire(FetchId id);

  void receive(NodeId from, const FetchRequest &message);
  void receive(const FetchReply &reply);
  void node_gone(NodeId node);
  void list_waits(health::Reporter::Waits &waits) const;
  void fail_wait(const health::WaitFailed &failed);

  Tree tree_;
  step::Transport &transport_;
  step::RpcClient &rpc_;
  health::Reporter &reporter_;
  NodeId upstream_;
  FetchId last_id_ = 0;
  std::map<Bytes, SharedBytes, std::less<>> cache_;
  std::map<Bytes, Subscribers, std::less<>> requested_;
  std::map<FetchId, Fetch> fetches_;
  std::map<Rank, size_t> fetches_by_rank_;
};

}  // namespace muster::kvs
