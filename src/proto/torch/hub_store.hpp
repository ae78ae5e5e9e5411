// The hub's side of PyTorch's store. It orders all writes, and sends updates to the nodes' caches.
// proto/torch/messages.hpp explains how the caches stay coherent.
#pragma once

#include <deque>
#include <set>

#include "proto/torch/hub_keys.hpp"
#include "step/hub_nodes.hpp"

namespace muster::torch {

class HubStore : NonCopyable {
 public:
  HubStore(step::Transport &transport, step::NodeTable &nodes);

 private:
  using Caller = std::pair<NodeId, uint64_t>;

  struct Wait {
    std::set<Bytes, std::less<>> missing{};
    // For a barrier: the count that the key must reach.
    std::optional<int64_t> target{};
  };

  void receive(NodeId from, const HubRequest &request);
  void receive(NodeId from, const Subscribe &subscribe);
  void receive(NodeId from, const Ack &ack);
  void node_gone(NodeId node);
  void begin_generation(uint64_t generation);
  bool serve(const Caller &caller, const HubRequest &request, HubReply &reply);
  bool must_wait(const Caller &caller, const HubRequest &request);
  void written(View key);
  void end_wait(const Caller &caller, bool is_met);
  void queue_update(Entry entry, bool is_invalidation);
  void batch_update(int intervals);
  void send_update();
  void send_replies();

  step::Transport &transport_;
  Keys keys_;
  size_t rank_count_ = limits::kRanks;
  uint64_t generation_ = 0;
  uint64_t invalidations_ = 0;
  std::map<Caller, Wait> waits_;
  // The callers that wait for each key, in order of arrival.
  std::map<Bytes, std::vector<Caller>, std::less<>> waiters_;
  std::vector<NodeId> subscribers_;
  Update update_;
  Timer update_timer_;
  // The number of invalidations that each node which uses the store has acknowledged, and the same
  // numbers sorted.
  std::map<NodeId, uint64_t> acked_;
  std::multiset<uint64_t> acked_sorted_;
  std::deque<std::pair<NodeId, HubReply>> replies_;
};

}  // namespace muster::torch
