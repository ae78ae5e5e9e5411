#include "kvs/node_publish.hpp"

#include "util/limits.hpp"

namespace muster::kvs {

PublishCache::PublishCache(NodeId self, Tree tree, step::Transport &transport, step::RpcClient &rpc,
                           health::Reporter &reporter)
    : tree_(tree),
      transport_(transport),
      rpc_(rpc),
      reporter_(reporter),
      upstream_(tree.parent(self).value_or(kHub)) {
  transport.on<FetchRequest>(
      [this](NodeId from, const FetchRequest &message) { receive(from, message); });
  transport.on<FetchCancel>([this](NodeId from, const FetchCancel &message) {
    const auto requested = requested_.find(message.key);
    if (requested == requested_.end()) return;
    std::erase(requested->second.nodes, from);
    cancel_if_unwanted(requested);
  });
  transport.on<FetchReply>([this](NodeId, const FetchReply &reply) { receive(reply); });
  transport.on<health::WaitFailed>(
      [this](NodeId, const health::WaitFailed &failed) { fail_wait(failed); });
  transport.on_node_gone([this](NodeId node) { node_gone(node); });
  reporter.add_source([this](health::Reporter::Waits &waits) { list_waits(waits); });
}

void PublishCache::publish(Rank rank, View key, View value, Done done) {
  rpc_.call({step::Method::publish, key, value, rank}, std::move(done));
}

PublishCache::FetchId PublishCache::fetch(Rank rank, const Bytes &key,
                                          std::optional<Duration> timeout, Done done) {
  if (const auto cached = cache_.find(key); cached != cache_.end()) {
    done({}, cached->second);
    return 0;
  }
  if (fetches_by_rank_[rank] >= limits::kWaits) {
    fail(MUSTER_ERR_LIMIT, "rank {} already waits for {} keys, which is the limit", rank,
         limits::kWaits);
  }
  const FetchId id = ++last_id_;
  Fetch &fetch = fetches_[id] = {rank, key, std::move(done)};
  ++fetches_by_rank_[rank];
  reporter_.touch();
  if (timeout == Duration::zero()) {
    expire(id);
    return id;
  }
  request(key).fetches.insert(id);
  if (timeout) fetch.timer = transport_.after(*timeout, [this, id] { expire(id); });
  return id;
}

PublishCache::Subscribers &PublishCache::request(View key) {
  const auto [entry, is_new] = requested_.try_emplace(Bytes(key));
  if (is_new) transport_.send(upstream_, FetchRequest{key});
  return entry->second;
}

void PublishCache::cancel_if_unwanted(Requests::iterator requested) {
  if (!requested->second.fetches.empty() || !requested->second.nodes.empty()) return;
  transport_.send(upstream_, FetchCancel{requested->first});
  requested_.erase(requested);
}

std::optional<PublishCache::Fetch> PublishCache::take_fetch(FetchId id) {
  const auto entry = fetches_.extract(id);
  if (!entry) return std::nullopt;
  --fetches_by_rank_[entry.mapped().rank];
  reporter_.touch();
  if (const auto requested = requested_.find(entry.mapped().key); requested != requested_.end()) {
    requested->second.fetches.erase(id);
    cancel_if_unwanted(requested);
  }
  return std::move(entry.mapped());
}

void PublishCache::finish(FetchId id, const Error &error, const SharedBytes &value) {
  if (const auto fetch = take_fetch(id)) fetch->done(error, value);
}

// On a timeout, ask the hub directly. A key that was published in time is thus found however slow
// the tree is.
void PublishCache::expire(FetchId id) {
  rpc_.call({step::Method::peek, fetches_.at(id).key},
            [this, id](const Error &error, const SharedBytes &value) { finish(id, error, value); });
}

void PublishCache::receive(NodeId from, const FetchRequest &message) {
  if (const auto cached = cache_.find(message.key); cached != cache_.end()) {
    transport_.send(from, FetchReply{message.key, *cached->second});
  } else {
    request(message.key).nodes.push_back(from);
  }
}

void PublishCache::receive(const FetchReply &reply) {
  const auto subscribers = requested_.extract(Bytes(reply.key));
  if (!subscribers) return;
  const SharedBytes value = share(Bytes(reply.value));
  cache_.emplace(reply.key, value);
  transport_.multicast(subscribers.mapped().nodes, reply);
  for (const FetchId id : subscribers.mapped().fetches) finish(id, {}, value);
}

void PublishCache::node_gone(NodeId node) {
  for (auto next = requested_.begin(); next != requested_.end();) {
    const auto requested = next++;
    if (std::erase(requested->second.nodes, node) > 0) cancel_if_unwanted(requested);
  }
  if (node != upstream_ || node == kHub) return;
  upstream_ = tree_.parent(node).value_or(kHub);
  for (const auto &[key, subscribers] : requested_) transport_.send(upstream_, FetchRequest{key});
}

// A fetch that has a timeout is not reported to the hub as a wait.
void PublishCache::list_waits(health::Reporter::Waits &waits) const {
  for (const auto &[key, subscribers] : requested_) {
    RankSet waiting;
    for (const FetchId id : subscribers.fetches) {
      if (const Fetch &fetch = fetches_.at(id); !fetch.timer) waiting.add(fetch.rank);
    }
    if (waiting.empty()) continue;
    const bool is_roster = key == prefixed(health::KeySpace::roster);
    waits.push_back({{kWorld, 0, key},
                     is_roster ? "the layout query" : "fetch of " + quote(key.substr(1)),
                     {},
                     waiting,
                     health::WaitKind::any_one});
  }
}

void PublishCache::fail_wait(const health::WaitFailed &failed) {
  const auto requested = requested_.find(failed.id.key);
  if (requested == requested_.end()) return;
  for (const FetchId id : std::exchange(requested->second.fetches, {})) {
    finish(id, failed.error, nullptr);
  }
}

}  // namespace muster::kvs
