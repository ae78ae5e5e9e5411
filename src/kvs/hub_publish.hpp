// The hub's side of publish and fetch, and MPI's name service. What is here outlives its node.
#pragma once

#include <map>

#include "step/transport.hpp"
#include "util/limits.hpp"

namespace muster::core {

class PublishStore : NonCopyable {
 public:
  explicit PublishStore(Transport &transport, size_t limit = limits::kStore)
      : transport_(transport), limit_(limit) {}

  // `key` is shelved. Throws if it is published already, or there is no room.
  void publish(View key, View value);

  bool has(View key) const { return published_.contains(key); }

  void receive(NodeId from, const wire::step::FetchRequest &want);
  void receive(NodeId from, const wire::step::RpcRequest &ask);

 private:
  using Values = std::map<Bytes, Bytes, std::less<>>;

  bool add(Values &values, View key, View value);
  void publish_name(View name, View value);
  View answer(const wire::step::RpcRequest &ask);

  Transport &transport_;
  size_t limit_;
  size_t bytes_ = 0;
  Values published_;
  Values names_;
  std::map<Bytes, std::vector<NodeId>, std::less<>> wanted_;
  // Who asked, and the id of the question.
  std::map<Bytes, std::vector<std::pair<NodeId, uint64_t>>, std::less<>> awaited_names_;
};

}  // namespace muster::core
