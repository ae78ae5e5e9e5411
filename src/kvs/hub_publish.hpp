// The hub's side of publish and fetch, and MPI's name service. Unlike a published key, a name can
// be withdrawn, so nodes never cache one.
#pragma once

#include <map>
#include <set>

#include "kvs/messages.hpp"
#include "step/rpc.hpp"
#include "util/limits.hpp"

namespace muster::kvs {

class PublishStore : NonCopyable {
 public:
  PublishStore(step::Transport &transport, step::RpcServer &rpc, size_t limit = limits::kStore);

  // `key` starts with its KeySpace. Throws if the key is already published, or the store is full.
  void publish(View key, View value);

  bool has(View key) const { return published_.contains(key); }

 private:
  using Values = std::map<Bytes, Bytes, std::less<>>;
  using Caller = step::RpcServer::Caller;

  bool add(Values &values, View key, View value);
  void fetch(NodeId from, View key);
  View peek(View key) const;

  void publish_name(View name, View value);
  Values::iterator find_name(View name);
  void unpublish_name(View name);
  void await_name(Caller caller, View name);
  void cancel(Caller caller);

  step::Transport &transport_;
  step::RpcServer &rpc_;
  size_t limit_;
  size_t bytes_ = 0;
  Values published_;
  std::map<Bytes, std::vector<NodeId>, std::less<>> subscribers_;
  Values names_;
  // The pending await_name requests, indexed by name and by caller.
  std::map<Bytes, std::set<Caller>, std::less<>> lookups_;
  std::map<Caller, Bytes> awaited_names_;
};

}  // namespace muster::kvs
