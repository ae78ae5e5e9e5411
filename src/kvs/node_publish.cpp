#include "kvs/node_publish.hpp"

#include "util/limits.hpp"

namespace muster::core {

using namespace wire::step;

PublishCache::PublishCache(NodeId self, Tree tree, Transport &transport, Reporter &reporter)
    : tree_(tree),
      transport_(transport),
      reporter_(reporter),
      upstream_(tree.parent(self).value_or(kHub)) {}

uint64_t PublishCache::add_waiter(Rank rank, View key, Done done) {
  if (waits_by_rank_[rank] >= limits::kWaits) {
    fail(MUSTER_ERR_LIMIT, "rank {} already waits for {} keys, which is the limit", rank,
         limits::kWaits);
  }
  waiters_.emplace(++last_id_, Waiter{rank, Bytes(key), std::move(done)});
  ++waits_by_rank_[rank];
  reporter_.touch();
  return last_id_;
}

std::optional<PublishCache::Waiter> PublishCache::take_waiter(uint64_t id) {
  const auto entry = waiters_.extract(id);
  if (!entry) return std::nullopt;
  --waits_by_rank_[entry.mapped().rank];
  reporter_.touch();
  if (const auto demand = demands_.find(entry.mapped().key); demand != demands_.end()) {
    demand->second.fetches.erase(id);
  }
  return std::move(entry.mapped());
}

PublishCache::Demand &PublishCache::demand(View key) {
  const auto [entry, is_new] = demands_.try_emplace(Bytes(key));
  if (is_new) transport_.send(upstream_, FetchRequest{key});
  return entry->second;
}

PublishCache::FetchId PublishCache::fetch(Rank rank, const Bytes &key,
                                          std::optional<Duration> timeout, Done done) {
  if (const auto copy = copies_.find(key); copy != copies_.end()) {
    done({}, copy->second);
    return 0;
  }
  const FetchId id = add_waiter(rank, key, std::move(done));
  if (timeout == Duration::zero()) {
    expire(id);
    return id;
  }
  demand(key).fetches.insert(id);
  if (timeout) waiters_.at(id).timer = transport_.after(*timeout, [this, id] { expire(id); });
  return id;
}

// The hub has the last word, so a key that was published in time is found however slow the tree.
void PublishCache::expire(FetchId id) {
  transport_.send(kHub, RpcRequest{id, Method::peek, waiters_.at(id).key, {}});
}

void PublishCache::cancel(FetchId id) { take_waiter(id); }

PublishCache::FetchId PublishCache::ask(Rank rank, Method method, View key, View value, Done done,
                                        Route route) {
  const uint64_t id = add_waiter(rank, {}, std::move(done));
  Waiter &waiter = waiters_.at(id);
  waiter.asked = route.to;
  if (route.timeout) {
    waiter.timer = transport_.after(*route.timeout, [this, id] {
      receive(RpcResponse{id, {MUSTER_ERR_TIMEOUT, "no answer came in time"}, {}});
    });
  }
  transport_.send(route.to, RpcRequest{id, method, key, value});
  return id;
}

void PublishCache::receive(const RpcResponse &answer) {
  if (const auto waiter = take_waiter(answer.id)) {
    waiter->done(answer.error, answer.error ? nullptr : share(Bytes(answer.value)));
  }
}

void PublishCache::receive(NodeId from, const FetchRequest &want) {
  if (const auto copy = copies_.find(want.key); copy != copies_.end()) {
    transport_.send(from, FetchReply{want.key, *copy->second});
  } else {
    demand(want.key).nodes.push_back(from);
  }
}

void PublishCache::receive(const FetchReply &found) {
  const auto entry = demands_.extract(Bytes(found.key));
  if (!entry) return;
  const SharedBytes value = share(Bytes(found.value));
  copies_.emplace(found.key, value);
  transport_.multicast(entry.mapped().nodes, found);
  for (const FetchId id : entry.mapped().fetches) {
    if (const auto waiter = take_waiter(id)) waiter->done({}, value);
  }
}

void PublishCache::list_waits(Reporter::Waits &waits) const {
  for (const auto &[key, demand] : demands_) {
    RankSet waiting;
    for (const FetchId id : demand.fetches) {
      if (const Waiter &waiter = waiters_.at(id); !waiter.timer) waiting.add(waiter.rank);
    }
    if (waiting.empty()) continue;
    const bool is_roster = key == prefixed(KeySpace::roster);
    waits.push_back({{kWorld, 0, key},
                     is_roster ? "the layout query" : "fetch of " + quote(key.substr(1)),
                     {},
                     waiting,
                     WaitKind::any_one});
  }
}

void PublishCache::fail_wait(const WaitFailed &failed) {
  const auto demand = demands_.find(failed.id.key);
  if (demand == demands_.end()) return;
  for (const FetchId id : std::exchange(demand->second.fetches, {})) {
    if (const auto waiter = take_waiter(id)) waiter->done(failed.error, nullptr);
  }
}

void PublishCache::node_gone(NodeId node) {
  for (auto &[key, demand] : demands_) std::erase(demand.nodes, node);
  if (node == kHub) return;
  std::vector<uint64_t> unanswered;
  for (const auto &[id, waiter] : waiters_) {
    if (waiter.asked == node) unanswered.push_back(id);
  }
  for (const uint64_t id : unanswered) {
    receive(
        RpcResponse{id, {MUSTER_ERR_NOT_FOUND, str_format("node {} has left the step", node)}, {}});
  }
  if (node != upstream_) return;
  upstream_ = tree_.parent(node).value_or(kHub);
  for (const auto &[key, demand] : demands_) transport_.send(upstream_, FetchRequest{key});
}

}  // namespace muster::core
