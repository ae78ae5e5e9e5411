#include "proto/pmix/node_collectives.hpp"

#include "overlay/derive.hpp"
#include "util/timeouts.hpp"

namespace muster::pmix {
namespace {

// The same on every node, and apart from the ids that split makes, whose top bit is clear.
GroupId group_of(const Collectives::Call &call) {
  const Bytes identity =
      wire::encode(call.operation) + wire::encode(call.name) + wire::encode(call.members);
  constexpr GroupId kTopBit = GroupId{1} << 63;
  return wire::decode<GroupId>(overlay::derive("the id of a PMIx group", identity)) | kTopBit;
}

}  // namespace

Collectives::Collectives(core::Node &node, Store &store) : node_(node), store_(store) {
  node.rpc_server().on(
      step::Method::cancel_round, [this](auto caller, const step::RpcRequest &rpc) {
        const auto [group, round] = wire::decode<CancelRequest>(rpc.key);
        node_.rpc_server().reply(caller, wire::encode(node_.allgather().cancel(group, round)));
      });
}

void Collectives::start(Call call) {
  const Key key{group_of(call), call.rank};
  OpenCall &open = queues_[key].calls.emplace_back(OpenCall{++last_id_, std::move(call)});
  if (open.call.timeout) {
    open.timer = node_.transport().after(*open.call.timeout, [this, key, id = open.id] {
      cancel(key, id, {MUSTER_ERR_TIMEOUT, "not all members came in time"});
    });
  }
  is_in_callback_ ? advance_soon(key) : advance(key);
}

// Programs make up a new name for each group, but fence over the same ranks again and again. PMIx
// has no call that says when a program is done with a set of ranks.
void Collectives::define(GroupId group, const Call &call) {
  constexpr size_t kMostSubsetsKept = 16;
  exchange::Allgather &allgather = node_.allgather();
  if (allgather.is_defined(group)) return;
  const bool is_named = !call.name.empty();
  allgather.define(group, call.members, node_.layout().nodes_of(call.members),
                   is_named ? exchange::Lifespan::one_round : exchange::Lifespan::until_released);
  if (is_named) return;
  if (subsets_.size() >= kMostSubsetsKept) {
    std::erase_if(subsets_, [&](GroupId other) { return allgather.compact(other); });
  }
  subsets_.insert(group);
}

// Enters the queue's first call in a round, unless the rank is still in one.
void Collectives::advance(Key key) {
  const auto [group, rank] = key;
  const auto found = queues_.find(key);
  if (found == queues_.end()) return;
  Queue &queue = found->second;
  if (queue.round)
    return node_.allgather().set_waiting(group, *queue.round, rank, !queue.calls.empty());
  if (queue.calls.empty()) return static_cast<void>(queues_.erase(found));

  const Call &call = queue.calls.front().call;
  const uint64_t id = queue.calls.front().id;
  const Error error = catch_error([&, group = group, rank = rank] {
    define(group, call);
    node_.allgather().check_room(group, rank);
    queue.round = node_.allgather().next_round(group, rank);
    queue.entered_for = id;
    node_.allgather().enter(group, rank, {call.operation}, call.make_part(),
                            [this, key](const auto &result) { on_result(key, result); });
  });
  if (error) finish(key, id, error);
}

void Collectives::advance_soon(Key key) {
  to_advance_.insert(key);
  advance_timer_ = node_.transport().after(Duration::zero(), [this] {
    for (const Key &next : std::exchange(to_advance_, {})) advance(next);
  });
}

void Collectives::on_result(Key key, const exchange::RoundResult &result) {
  Queue &queue = queues_.at(key);
  const uint64_t round = std::exchange(queue.round, std::nullopt).value();
  const OpenCall *open = find(key, queue.entered_for);
  Error error = result.error();
  if (open != nullptr && error.code == exchange::kCancelled) error = open->cancelled_with;
  if (open == nullptr || (result.error() && !error)) return advance_soon(key);

  if (!error) error = store_once(key.first, round, open->call, result);
  is_in_callback_ = true;
  finish(key, open->id, error, result.parts());
  is_in_callback_ = false;
}

Error Collectives::store_once(GroupId group, uint64_t round, const Call &call,
                              const exchange::RoundResult &result) {
  if (call.operation != wire::Operation::pmix_fence || result.parts().empty()) return {};
  if (std::exchange(stored_, {group, round}) != std::pair(group, round)) {
    const bool is_of_all_ranks = call.members.size() == node_.identity().size;
    store_error_ = catch_error([&] { store_.add_fence(result.shared_parts(), is_of_all_ranks); });
  }
  return store_error_;
}

void Collectives::cancel_if(const std::function<bool(const Call &)> &matches, const Error &error) {
  std::vector<std::pair<Key, uint64_t>> found;
  for (const auto &[key, queue] : queues_) {
    for (const OpenCall &open : queue.calls) {
      if (matches(open.call)) found.emplace_back(key, open.id);
    }
  }
  for (const auto &[key, id] : found) cancel(key, id, error);
}

void Collectives::cancel(Key key, uint64_t id, const Error &error) {
  OpenCall *open = find(key, id);
  if (open == nullptr || open->cancelled_with) return;
  open->cancelled_with = error;
  const Queue &queue = queues_.at(key);
  if (!queue.round || queue.entered_for != id ||
      node_.allgather().cancel(key.first, *queue.round)) {
    return finish(key, id, error);
  }
  // If the root does not answer, the round cannot complete either.
  node_.rpc().call({.method = step::Method::cancel_round,
                    .key = wire::encode(CancelRequest{key.first, *queue.round}),
                    .to = node_.layout().nodes_of(open->call.members).front(),
                    .timeout = timeouts::kPoll},
                   [this, key, id, error](const Error &unanswered, const SharedBytes &in_time) {
                     if (unanswered || *in_time == wire::encode(true)) finish(key, id, error);
                   });
}

Collectives::OpenCall *Collectives::find(Key key, uint64_t id) {
  const auto queue = queues_.find(key);
  if (queue == queues_.end()) return nullptr;
  for (OpenCall &open : queue->second.calls) {
    if (open.id == id) return &open;
  }
  return nullptr;
}

// Does nothing for a call that has ended.
void Collectives::finish(Key key, uint64_t id, const Error &error, View parts) {
  OpenCall *open = find(key, id);
  if (open == nullptr) return;
  const auto done = std::move(open->call.done);
  Queue &queue = queues_.at(key);
  queue.calls.remove_if([id](const OpenCall &other) { return other.id == id; });
  if (queue.round || !queue.calls.empty()) {
    advance_soon(key);
  } else {
    queues_.erase(key);
  }
  done(error, parts);
}

}  // namespace muster::pmix
