// A node's side of publish and fetch. The path of a fetch:
//
// 1. If the key is in the node's cache, fetch() completes at once.
// 2. Otherwise request() sends a FetchRequest to the parent in the tree of all nodes, once for each
//    key however many ranks and children want it. If the parent is gone, node_gone() sends the
//    request again to the next ancestor.
// 3. The request goes up until a node has the key cached, or waits in the hub's
//    PublishStore::fetch() until the key is published.
// 4. The FetchReply comes back the same way. On each node, receive() caches the value, forwards the
//    reply, and completes the local fetches.
//
// A request that nothing waits for any more, as after a timeout, is cancelled up the tree.
// A publish is an RPC straight to the hub, so the key outlives the node that published it.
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

  // `done` may be called before fetch() returns.
  FetchId fetch(Rank rank, const Bytes &key, std::optional<Duration> timeout, Done done);
  // Cancels a fetch without calling its `done`. Does nothing for a fetch that has ended.
  void cancel(FetchId id) { take_fetch(id); }

 private:
  struct Fetch {
    Rank rank;
    Bytes key;
    Done done;
    Timer timer{};
  };

  // The local fetches and child nodes that wait for a key which has been requested from upstream.
  struct Subscribers {
    std::set<FetchId> fetches;
    std::vector<NodeId> nodes;
  };

  using Requests = std::map<Bytes, Subscribers, std::less<>>;

  Subscribers &request(View key);
  void cancel_if_unwanted(Requests::iterator requested);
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
  Requests requested_;
  std::map<FetchId, Fetch> fetches_;
  std::map<Rank, size_t> fetches_by_rank_;
};

}  // namespace muster::kvs
