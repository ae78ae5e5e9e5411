#include "proto/torch/hub_store.hpp"

#include <utility>

namespace muster::core {
namespace {

using namespace wire::torch;

// Ranks set their keys at about the same time, and each piece of news wakes every node and every
// rank that waits. So news is gathered until it has a key for each rank or a pause brings no more,
// and for a few pauses at most.
constexpr Duration kPause{1};
constexpr int kMostPauses = 8;

}  // namespace

TorchKeeper::TorchKeeper(Outside &outside)
    : outside_(outside),
      keys_({.on_news = [this](Entry entry, bool revokes) { note(std::move(entry), revokes); },
             .on_write = [this](View key) { written(key); }}) {}

void TorchKeeper::receive(NodeId from, const Request &request) {
  // Its mirror is not read before it has seen what this reply says that it must.
  if (seen_.try_emplace(from, revocations_).second) seen_sorted_.insert(revocations_);
  if (request.era > era_) begin_era(request.era);
  Reply reply{request.caller};
  bool is_waiting = false;
  reply.fault = attempt([&] { is_waiting = !serve({from, request.caller}, request, reply); });
  if (news_.revocations != revocations_ || news_.entries.size() >= rank_count_) spread_news();
  reply.revocations = revocations_;
  if (!is_waiting) replies_.emplace_back(from, std::move(reply));
  send_replies();
}

void TorchKeeper::begin_era(uint64_t era) {
  era_ = era;
  keys_.clear();
  news_.is_whole = true;
  news_.entries.clear();
  ++revocations_;
}

// False if the reply is to come later.
bool TorchKeeper::serve(const Caller &caller, const Request &request, Reply &reply) {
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
      // Its client did not wait for it, and the store that it was meant for is gone.
      if (request.era < era_) return true;
      [[fallthrough]];
    default:
      keys_.execute(request, reply);
      return true;
  }
}

bool TorchKeeper::must_wait(const Caller &caller, const Request &request) {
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

void TorchKeeper::written(View key) {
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

void TorchKeeper::end_wait(const Caller &caller, bool is_met) {
  const auto wait = waits_.extract(caller);
  if (!wait) return;
  for (const Bytes &key : wait.mapped().missing) {
    std::erase(waiters_.at(key), caller);
    if (waiters_.at(key).empty()) waiters_.erase(key);
  }
  replies_.emplace_back(caller.first, Reply{caller.second, revocations_, {}, is_met ? 1 : 0});
}

void TorchKeeper::note(Entry entry, bool is_revocation) {
  if (is_revocation) ++revocations_;
  news_.entries.push_back(std::move(entry));
  if (!news_due_) gather_news(kMostPauses);
}

void TorchKeeper::gather_news(int pauses) {
  news_due_ = outside_.after(kPause, [this, pauses, had = news_.entries.size()] {
    pauses > 1 && news_.entries.size() > had ? gather_news(pauses - 1) : spread_news();
  });
}

void TorchKeeper::spread_news() {
  news_due_.reset();
  news_.revocations = revocations_;
  outside_.multicast(followers_, std::exchange(news_, {false, revocations_}));
}

void TorchKeeper::receive(NodeId from, const Follow & /*follow*/) {
  if (news_due_) spread_news();
  followers_.push_back(from);
  outside_.send(from, News{true, revocations_, keys_.entries()});
}

void TorchKeeper::receive(NodeId from, const Seen &seen) {
  const auto node = seen_.find(from);
  if (node == seen_.end() || seen.revocations <= node->second) return;
  seen_sorted_.erase(seen_sorted_.find(node->second));
  node->second = seen.revocations;
  seen_sorted_.insert(seen.revocations);
  send_replies();
}

void TorchKeeper::node_gone(NodeId node) {
  std::erase(followers_, node);
  const auto seen = seen_.extract(node);
  if (!seen) return;
  seen_sorted_.erase(seen_sorted_.find(seen.mapped()));
  for (auto wait = waits_.lower_bound({node, 0});
       wait != waits_.end() && wait->first.first == node;) {
    end_wait(Caller((wait++)->first), false);
  }
  send_replies();
}

void TorchKeeper::send_replies() {
  const uint64_t seen_by_all = seen_sorted_.empty() ? revocations_ : *seen_sorted_.begin();
  for (; !replies_.empty(); replies_.pop_front()) {
    auto &[node, reply] = replies_.front();
    if (reply.revocations > seen_by_all) return;
    if (seen_.contains(node)) outside_.send(node, std::move(reply));
  }
}

}  // namespace muster::core
