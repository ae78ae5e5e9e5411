#include "proto/pmix/node_modex.hpp"

#include "util/timeouts.hpp"

namespace muster::pmix {

Modex::Modex(core::Node &node, Store &store) : node_(node), store_(store) {
  node.rpc_server().on(step::Method::pmix_get, [this](auto caller, const step::RpcRequest &rpc) {
    const auto request = wire::decode<GetRequest>(rpc.key);
    const Duration timeout(request.timeout_ms);
    wait(request.rank, request.key,
         timeout > Duration::zero() ? std::optional(timeout) : std::nullopt, Duration::zero(),
         [this, caller, rank = request.rank](const Error &error) {
           node_.rpc_server().reply(caller, store_.records_of(rank, Store::Which::all), error);
         });
  });
}

void Modex::fetch(Rank asker, Rank owner, View key, std::optional<Duration> timeout, Done done) {
  if (node_.identity().entry.ranks.contains(owner)) {
    const Duration after_commit = key.empty() ? Duration::zero() : timeouts::kPmixLaterCommit;
    return wait(owner, key, timeout, after_commit, std::move(done));
  }
  const auto timeout_ms = static_cast<uint64_t>(timeout.value_or(Duration::zero()).count());
  node_.rpc().call(
      {.method = step::Method::pmix_get,
       .key = wire::encode(GetRequest{owner, key, timeout_ms}),
       .rank = asker,
       .to = node_.layout().node_of(owner),
       .timeout = timeout},
      [this, owner, done = std::move(done)](const Error &error, const SharedBytes &records) {
        done(error ? error : catch_error([&] { store_.add_records(owner, *records); }));
      });
}

void Modex::wait(Rank owner, View key, std::optional<Duration> timeout, Duration after_commit,
                 Done done) {
  if (!node_.identity().entry.ranks.contains(owner)) {
    fail(MUSTER_ERR_NOT_FOUND, "rank {} is not on that node", owner);
  }
  Waiters &waiters = waiters_[owner];
  const auto waiter =
      waiters.insert(waiters.end(), {std::string(key), after_commit, std::move(done)});
  if (timeout) {
    waiter->after_commit.reset();
    waiter->timer = node_.transport().after(*timeout, [this, owner, waiter] {
      finish(owner, waiter, {MUSTER_ERR_TIMEOUT, "the key was not committed in time"});
    });
  }
  check(owner, waiter);
}

void Modex::check(Rank owner, Waiters::iterator waiter) {
  if (store_.find(owner, waiter->key) != nullptr || node_.rank_table().has_exited(owner)) {
    return finish(owner, waiter, {});
  }
  if (!has_committed_.contains(owner) || waiter->timer) return;
  if (waiter->after_commit == Duration::zero()) return finish(owner, waiter, {});
  waiter->timer = node_.transport().after(waiter->after_commit.value(),
                                          [this, owner, waiter] { finish(owner, waiter, {}); });
}

void Modex::check_all(Rank owner) {
  Waiters &waiters = waiters_[owner];
  for (auto next = waiters.begin(); next != waiters.end();) check(owner, next++);
}

void Modex::finish(Rank owner, Waiters::iterator waiter, const Error &error) {
  const Done done = std::move(waiter->done);
  waiters_[owner].erase(waiter);
  done(error);
}

void Modex::committed(Rank rank) {
  has_committed_.add(rank);
  check_all(rank);
}

void Modex::task_exited(Rank rank) { check_all(rank); }

}  // namespace muster::pmix
