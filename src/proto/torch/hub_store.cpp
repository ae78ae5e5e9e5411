#include "proto/torch/hub_store.hpp"

#include <utility>

#include "util/timeouts.hpp"

namespace muster::torch {
namespace {

// Ranks set their keys at about the same time, and each Update wakes every node and every waiting
// rank. So entries are batched until there is one for each rank, or an interval of
// timeouts::kTorchBatch brings no more, and for at most this many intervals.
constexpr int kMostBatchIntervals = 8;

}  // namespace

HubStore::HubStore(step::Transport &transport, step::NodeTable &nodes)
    : transport_(transport),
      keys_({.on_update = [this](Entry entry,
                                 bool invalidates) { queue_update(std::move(entry), invalidates); },
             .on_write = [this](View key) { written(key); }}) {
  transport.on<HubRequest>(
      [this](NodeId from, const HubRequest &message) { receive(from, message); });
  transport.on<Subscribe>(
      [this](NodeId from, const Subscribe &message) { receive(from, message); });
  transport.on<Ack>([this](NodeId from, const Ack &message) { receive(from, message); });
  nodes.on_join([this](const step::Join &join) { rank_count_ = join.size; });
  nodes.on_depart([this](NodeId node) { node_gone(node); });
}

void HubStore::receive(NodeId from, const HubRequest &request) {
  // A node's first request counts as an Ack of all invalidations so far: the node does not read its
  // cache before the reply, and holds the reply until its cache has those invalidations.
  if (acked_.try_emplace(from, invalidations_).second) acked_sorted_.insert(invalidations_);
  if (request.generation > generation_) begin_generation(request.generation);
  HubReply reply{request.caller};
  bool is_waiting = false;
  reply.error = catch_error([&] { is_waiting = !serve({from, request.caller}, request, reply); });
  if (update_.invalidations != invalidations_ || update_.entries.size() >= rank_count_)
    send_update();
  reply.invalidations = invalidations_;
  if (!is_waiting) replies_.emplace_back(from, std::move(reply));
  send_replies();
}

void HubStore::begin_generation(uint64_t generation) {
  generation_ = generation;
  keys_.clear();
  update_.is_whole = true;
  update_.entries.clear();
  ++invalidations_;
}

// False if the reply is to come later.
bool HubStore::serve(const Caller &caller, const HubRequest &request, HubReply &reply) {
  switch (request.action) {
    case Action::wait:
    case Action::wait_on:
    case Action::barrier:
      reply.number = 1;
      return !must_wait(caller, request);
    case Action::cancel:
      end_wait(caller, false);
      return true;
    case Action::set:
    case Action::append:
    case Action::push:
      // Drop a write for an earlier generation. Its client did not wait for a reply, and that
      // generation's keys have been cleared.
      if (request.generation < generation_) return true;
      [[fallthrough]];
    default:
      keys_.execute(request, reply);
      return true;
  }
}

bool HubStore::must_wait(const Caller &caller, const HubRequest &request) {
  if (waits_.contains(caller)) fail(MUSTER_ERR_PROTOCOL, "that client waits already");
  Wait wait;
  if (request.action == Action::barrier) {
    if (keys_.add(request.keys.at(0), 1) >= request.number) return false;
    wait = {{Bytes(request.keys[0])}, request.number};
  } else {
    for (const View key : request.keys) {
      const bool is_there = request.action == Action::wait ? keys_.has(key) : keys_.claim(key);
      if (!is_there) wait.missing.emplace(key);
    }
  }
  if (wait.missing.empty()) return false;
  for (const Bytes &key : wait.missing) waiters_[key].push_back(caller);
  waits_.emplace(caller, std::move(wait));
  return true;
}

void HubStore::written(View key) {
  const auto waiters = waiters_.find(key);
  if (waiters == waiters_.end()) return;
  const std::optional<int64_t> number = keys_.number_at(key);
  for (const Caller &caller : std::exchange(waiters->second, {})) {
    Wait &wait = waits_.at(caller);
    if (wait.target ? number >= wait.target : keys_.claim(key)) {
      wait.missing.erase(waiters->first);
      if (wait.missing.empty()) end_wait(caller, true);
    } else {
      waiters->second.push_back(caller);
    }
  }
  if (waiters->second.empty()) waiters_.erase(waiters);
}

void HubStore::end_wait(const Caller &caller, bool is_met) {
  const auto wait = waits_.extract(caller);
  if (!wait) return;
  for (const Bytes &key : wait.mapped().missing) {
    std::erase(waiters_.at(key), caller);
    if (waiters_.at(key).empty()) waiters_.erase(key);
  }
  replies_.emplace_back(caller.first, HubReply{caller.second, invalidations_, {}, is_met ? 1 : 0});
}

void HubStore::queue_update(Entry entry, bool is_invalidation) {
  if (is_invalidation) ++invalidations_;
  update_.entries.push_back(std::move(entry));
  if (!update_timer_) batch_update(kMostBatchIntervals);
}

void HubStore::batch_update(int intervals) {
  update_timer_ =
      transport_.after(timeouts::kTorchBatch, [this, intervals, had = update_.entries.size()] {
        intervals > 1 && update_.entries.size() > had ? batch_update(intervals - 1) : send_update();
      });
}

void HubStore::send_update() {
  update_timer_.reset();
  update_.invalidations = invalidations_;
  transport_.multicast(subscribers_, std::exchange(update_, {false, invalidations_}));
}

void HubStore::receive(NodeId from, const Subscribe & /*subscribe*/) {
  if (update_timer_) send_update();
  subscribers_.push_back(from);
  transport_.send(from, Update{true, invalidations_, keys_.entries()});
}

void HubStore::receive(NodeId from, const Ack &ack) {
  const auto node = acked_.find(from);
  if (node == acked_.end() || ack.invalidations <= node->second) return;
  acked_sorted_.erase(acked_sorted_.find(node->second));
  node->second = ack.invalidations;
  acked_sorted_.insert(ack.invalidations);
  send_replies();
}

void HubStore::node_gone(NodeId node) {
  std::erase(subscribers_, node);
  const auto seen = acked_.extract(node);
  if (!seen) return;
  acked_sorted_.erase(acked_sorted_.find(seen.mapped()));
  for (auto wait = waits_.lower_bound({node, 0});
       wait != waits_.end() && wait->first.first == node;) {
    end_wait(Caller((wait++)->first), false);
  }
  send_replies();
}

void HubStore::send_replies() {
  const uint64_t acked_by_all = acked_sorted_.empty() ? invalidations_ : *acked_sorted_.begin();
  for (; !replies_.empty(); replies_.pop_front()) {
    auto &[node, reply] = replies_.front();
    if (reply.invalidations > acked_by_all) return;
    if (acked_.contains(node)) transport_.send(node, reply);
  }
}

}  // namespace muster::torch
