#include "kvs/node_publish.hpp"

#include "util/limits.hpp"

namespace muster::core {

using namespace wire::step;

Bulletin::Bulletin(NodeId self, Tree tree, Outside &outside, Reporter &reporter)
    : tree_(tree),
      outside_(outside),
      reporter_(reporter),
      upstream_(tree.parent(self).value_or(kHub)) {}

uint64_t Bulletin::add_waiter(Rank rank, View key, Done done) {
  if (waits_by_rank_[rank] >= limits::kWaits) {
    fail(MUSTER_ERR_LIMIT, "rank {} already waits for {} keys, which is the limit", rank,
         limits::kWaits);
  }
  waiters_.emplace(++last_id_, Waiter{rank, Bytes(key), std::move(done)});
  ++waits_by_rank_[rank];
  reporter_.touch();
  return last_id_;
}

std::optional<Bulletin::Waiter> Bulletin::take_waiter(uint64_t id) {
  const auto entry = waiters_.extract(id);
  if (!entry) return std::nullopt;
  --waits_by_rank_[entry.mapped().rank];
  reporter_.touch();
  if (const auto demand = demands_.find(entry.mapped().key); demand != demands_.end()) {
    demand->second.fetches.erase(id);
  }
  return std::move(entry.mapped());
}

Bulletin::Demand &Bulletin::demand(View key) {
  const auto [entry, is_new] = demands_.try_emplace(Bytes(key));
  if (is_new) outside_.send(upstream_, Want{key});
  return entry->second;
}

Bulletin::FetchId Bulletin::fetch(Rank rank, const Bytes &key, std::optional<Duration> timeout,
                                  Done done) {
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
  if (timeout) waiters_.at(id).alarm = outside_.after(*timeout, [this, id] { expire(id); });
  return id;
}

// The hub has the last word, so a key that was published in time is found however slow the tree.
void Bulletin::expire(FetchId id) {
  outside_.send(kHub, Ask{id, Verb::peek, waiters_.at(id).key, {}});
}

void Bulletin::cancel(FetchId id) { take_waiter(id); }

Bulletin::FetchId Bulletin::ask(Rank rank, Verb verb, View key, View value, Done done,
                                Route route) {
  const uint64_t id = add_waiter(rank, {}, std::move(done));
  Waiter &waiter = waiters_.at(id);
  waiter.asked = route.to;
  if (route.timeout) {
    waiter.alarm = outside_.after(*route.timeout, [this, id] {
      receive(Answer{id, {MUSTER_ERR_TIMEOUT, "no answer came in time"}, {}});
    });
  }
  outside_.send(route.to, Ask{id, verb, key, value});
  return id;
}

void Bulletin::receive(const Answer &answer) {
  if (const auto waiter = take_waiter(answer.id)) {
    waiter->done(answer.fault, answer.fault ? nullptr : share(Bytes(answer.value)));
  }
}

void Bulletin::receive(NodeId from, const Want &want) {
  if (const auto copy = copies_.find(want.key); copy != copies_.end()) {
    outside_.send(from, Found{want.key, *copy->second});
  } else {
    demand(want.key).nodes.push_back(from);
  }
}

void Bulletin::receive(const Found &found) {
  const auto entry = demands_.extract(Bytes(found.key));
  if (!entry) return;
  const SharedBytes value = share(Bytes(found.value));
  copies_.emplace(found.key, value);
  outside_.multicast(entry.mapped().nodes, found);
  for (const FetchId id : entry.mapped().fetches) {
    if (const auto waiter = take_waiter(id)) waiter->done({}, value);
  }
}

void Bulletin::list_waits(Reporter::Waits &waits) const {
  for (const auto &[key, demand] : demands_) {
    RankSet waiting;
    for (const FetchId id : demand.fetches) {
      if (const Waiter &waiter = waiters_.at(id); !waiter.alarm) waiting.add(waiter.rank);
    }
    if (waiting.empty()) continue;
    const bool is_roster = key == shelved(Shelf::roster);
    waits.push_back({{kWorld, 0, key},
                     is_roster ? "the layout query" : "fetch of " + quote(key.substr(1)),
                     {},
                     waiting,
                     WaitKind::any_one});
  }
}

void Bulletin::doom(const Doomed &doomed) {
  const auto demand = demands_.find(doomed.id.key);
  if (demand == demands_.end()) return;
  for (const FetchId id : std::exchange(demand->second.fetches, {})) {
    if (const auto waiter = take_waiter(id)) waiter->done(doomed.fault, nullptr);
  }
}

void Bulletin::node_gone(NodeId node) {
  for (auto &[key, demand] : demands_) std::erase(demand.nodes, node);
  if (node == kHub) return;
  std::vector<uint64_t> unanswered;
  for (const auto &[id, waiter] : waiters_) {
    if (waiter.asked == node) unanswered.push_back(id);
  }
  for (const uint64_t id : unanswered) {
    receive(Answer{id, {MUSTER_ERR_NOT_FOUND, sprint("node {} has left the step", node)}, {}});
  }
  if (node != upstream_) return;
  upstream_ = tree_.parent(node).value_or(kHub);
  for (const auto &[key, demand] : demands_) outside_.send(upstream_, Want{key});
}

}  // namespace muster::core
