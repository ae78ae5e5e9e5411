// The hub's side of publish and fetch, and MPI's name service. What is here outlives its node.
#pragma once

#include <map>

#include "util/limits.hpp"
#include "step/transport.hpp"

namespace muster::core {

class Board : Pinned {
 public:
  explicit Board(Outside &outside, size_t limit = limits::kStore)
      : outside_(outside), limit_(limit) {}

  // `key` is shelved. Throws if it is published already, or there is no room.
  void publish(View key, View value);

  bool has(View key) const { return published_.contains(key); }

  void receive(NodeId from, const wire::step::Want &want);
  void receive(NodeId from, const wire::step::Ask &ask);

 private:
  using Values = std::map<Bytes, Bytes, std::less<>>;

  bool add(Values &values, View key, View value);
  void publish_name(View name, View value);
  View answer(const wire::step::Ask &ask);

  Outside &outside_;
  size_t limit_;
  size_t bytes_ = 0;
  Values published_;
  Values names_;
  std::map<Bytes, std::vector<NodeId>, std::less<>> wanted_;
  // Who asked, and the id of the question.
  std::map<Bytes, std::vector<std::pair<NodeId, uint64_t>>, std::less<>> awaited_names_;
};

}  // namespace muster::core
