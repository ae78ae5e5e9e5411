// The hub's side of PyTorch's store: it puts all changes in one order, and tells the mirrors.
// proto/torch/messages.hpp says how they are kept right.
#pragma once

#include <deque>
#include <set>

#include "proto/torch/hub_keys.hpp"
#include "step/transport.hpp"

namespace muster::core {

class HubStore : NonCopyable {
 public:
  explicit HubStore(Transport &transport);

  void set_rank_count(size_t count) { rank_count_ = count; }

  void receive(NodeId from, const wire::torch::Request &request);
  void receive(NodeId from, const wire::torch::Subscribe &subscribe);
  void receive(NodeId from, const wire::torch::Ack &seen);
  void node_gone(NodeId node);

 private:
  using Caller = std::pair<NodeId, uint64_t>;

  struct Wait {
    std::set<Bytes, std::less<>> missing{};
    // For a barrier.
    std::optional<int64_t> target{};
  };

  void begin_generation(uint64_t generation);
  bool serve(const Caller &caller, const wire::torch::Request &request, wire::torch::Reply &reply);
  bool must_wait(const Caller &caller, const wire::torch::Request &request);
  void written(View key);
  void end_wait(const Caller &caller, bool is_met);
  void note(wire::torch::Entry entry, bool is_invalidation);
  void batch_update(int pauses);
  void send_update();
  void send_replies();

  Transport &transport_;
  Keys keys_;
  size_t rank_count_ = limits::kRanks;
  uint64_t generation_ = 0;
  uint64_t invalidations_ = 0;
  std::map<Caller, Wait> waits_;
  // In the order in which they came.
  std::map<Bytes, std::vector<Caller>, std::less<>> waiters_;
  std::vector<NodeId> subscribers_;
  wire::torch::Update update_;
  Timer update_timer_;
  // How many revocations each node that uses the store has seen, and the same numbers in order.
  std::map<NodeId, uint64_t> acked_;
  std::multiset<uint64_t> acked_sorted_;
  std::deque<std::pair<NodeId, wire::torch::Reply>> replies_;
};

}  // namespace muster::core
