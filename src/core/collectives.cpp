#include "core/collectives.hpp"

#include "base/limits.hpp"
#include "base/tree.hpp"

namespace muster::core {
namespace {

using wire::Operation;
using wire::step::Gather;
using wire::step::Milestones;
using wire::step::Result;
using wire::step::Wait;

Bytes in_rank_order(View parts) {
  std::vector<wire::Part> list;
  wire::for_each<wire::Part>(parts, [&](const wire::Part &part) { list.push_back(part); });
  std::sort(list.begin(), list.end(), [](auto &a, auto &b) { return a.rank < b.rank; });
  Bytes sorted;
  sorted.reserve(parts.size());
  for (const wire::Part &part : list) wire::append(sorted, part);
  return sorted;
}

}  // namespace

std::string name_of(Operation operation) {
  constexpr std::array<View, 13> kNames{"fence",
                                        "allgather",
                                        "broadcast",
                                        "split",
                                        "ring",
                                        "address exchange",
                                        "NCCL id exchange",
                                        "allreduce",
                                        "PMIx fence",
                                        "connect",
                                        "disconnect",
                                        "group construction",
                                        "group destruction"};
  const auto index = static_cast<size_t>(operation);
  return std::string(index < kNames.size() ? kNames.at(index) : "collective");
}

std::string describe(const wire::Call &call) {
  std::string text = name_of(call.operation);
  const bool rooted = call.operation == Operation::broadcast;
  if (rooted || call.operation == Operation::allgather) text += " of " + counted(call.size, "byte");
  if (rooted) text += sprint(" from root {}", call.root);
  return text;
}

SharedBytes Outcome::shared_parts() const {
  if (!shared_) shared_ = share(Bytes(parts_));
  return shared_;
}

Collectives::Collectives(NodeId self, uint32_t fanout, const RankSet &local_ranks, Outside &outside,
                         Reporter &reporter, Commit commit)
    : self_(self),
      fanout_(fanout),
      local_ranks_(local_ranks),
      outside_(outside),
      reporter_(reporter),
      commit_(std::move(commit)) {}

bool Collectives::is_defined(GroupId id) const {
  const auto group = groups_.find(id);
  return group != groups_.end() && !group->second.members.empty();
}

void Collectives::define(GroupId id, const RankSet &members, std::span<const NodeId> nodes,
                         Lifespan lifespan) {
  if (is_defined(id)) return;
  Group &group = groups_[id];
  group.members = members;
  group.lifespan = lifespan;
  for (const Rank rank : local_ranks_.within(members).list()) group.seats[rank] = {};

  const Tree tree{static_cast<uint32_t>(nodes.size()), fanout_};
  const auto position =
      static_cast<uint32_t>(std::lower_bound(nodes.begin(), nodes.end(), self_) - nodes.begin());
  if (const auto parent = tree.parent(position)) group.parent = nodes[*parent];
  const auto [begin, end] = tree.children(position);
  group.children.assign(nodes.begin() + begin, nodes.begin() + end);
}

void Collectives::check_member(GroupId id, Rank rank) const {
  if (const auto group = groups_.find(id); group != groups_.end()) {
    const auto seat = group->second.seats.find(rank);
    if (seat != group->second.seats.end() && !seat->second.released) return;
  }
  fail(MUSTER_ERR_ARGUMENT, "rank {} is not in that group, or has left it", rank);
}

void Collectives::check_room(GroupId id, Rank rank) const {
  check_member(id, rank);
  const Group &group = groups_.at(id);
  if (group.doomed && group.seats.at(rank).entered >= group.doomed->id.round)
    throw Failure(group.doomed->fault);
  if (group.seats.at(rank).entered - group.completed >= limits::kWaits) {
    fail(MUSTER_ERR_LIMIT, "rank {} is already in {} collectives, which is the limit", rank,
         limits::kWaits);
  }
}

void Collectives::enter(GroupId id, Rank rank, const wire::Call &call, View part, Done done) {
  check_room(id, rank);
  Group &group = groups_.at(id);
  const uint64_t number = group.seats.at(rank).entered++;
  Round &round = group.rounds[number];
  merge(round, call, rank);
  if (!part.empty()) wire::append(round.parts, wire::Part{rank, part});
  round.waiters.reserve(group.seats.size());
  round.waiters.push_back({rank, std::move(done)});
  reporter_.touch();
  if (round.waiters.size() == group.seats.size()) reporter_.reached(&Milestones::arrived);
  advance(id, group, number);
}

void Collectives::receive(const Gather &gather) {
  Group &group = groups_[gather.group];
  Round &round = group.rounds[gather.round];
  if (!round.fault) round.fault = gather.fault;
  merge(round, gather.call, gather.witness);
  round.parts += gather.parts;
  ++round.children_heard;
  advance(gather.group, group, gather.round);
}

void Collectives::receive(const Result &result) {
  if (const auto group = groups_.find(result.group); group != groups_.end()) {
    finish(group->second, result);
  }
}

void Collectives::merge(Round &round, const wire::Call &call, Rank witness) {
  if (!round.call) {
    round.call = call;
    round.witness = witness;
  } else if (*round.call != call && !round.fault) {
    round.fault = {MUSTER_ERR_MISMATCH,
                   sprint("ranks disagree: rank {} called {}, but rank {} called {}", round.witness,
                          describe(*round.call), witness, describe(call))};
  }
}

void Collectives::check_size(Round &round) {
  if (round.parts.size() > limits::kCollective && !round.fault) {
    round.fault = {MUSTER_ERR_LIMIT,
                   sprint("the ranks together bring more to one {} than the limit of {} bytes",
                          name_of(round.call->operation), limits::kCollective)};
  }
  if (round.fault) round.parts = Bytes();
}

// A round that has failed still waits for everyone, so that all ranks stay in step.
void Collectives::advance(GroupId id, Group &group, uint64_t number) {
  Round &round = group.rounds.at(number);
  check_size(round);
  if (group.members.empty() || round.waiters.size() < group.seats.size() ||
      round.children_heard < group.children.size()) {
    return;
  }
  Bytes parts = std::move(round.parts);
  if (group.parent) {
    outside_.send(*group.parent,
                  Gather{id, number, *round.call, round.witness, round.fault, parts});
  } else {
    parts = in_rank_order(parts);
    finish(group, Result{id, number, round.fault, parts});
  }
}

void Collectives::finish(Group &group, const Result &result) {
  const auto entry = group.rounds.extract(result.round);
  if (!entry) return;
  const Round &round = entry.mapped();
  group.completed = result.round + 1;
  reporter_.touch();
  reporter_.reached(&Milestones::released);
  if (!group.children.empty()) outside_.multicast(group.children, result);
  if (group.lifespan == Lifespan::one_round) groups_.erase(result.group);

  Fault fault = result.fault;
  if (!fault && round.call->operation == Operation::fence && !result.parts.empty()) {
    fault = attempt([&] { commit_(result.group, result.parts); });
  }
  const Outcome outcome(std::move(fault), result.parts);
  for (const Waiter &waiter : round.waiters) waiter.done(outcome);
}

void Collectives::depart(GroupId id, const Group &group, Rank rank) {
  const auto size = static_cast<uint32_t>(group.members.size());
  reporter_.add(wire::step::Departure{id, size, rank, group.completed});
}

void Collectives::withdraw(Rank rank) {
  for (const auto &[id, group] : groups_) {
    const auto seat = group.seats.find(rank);
    if (seat != group.seats.end() && !seat->second.released) depart(id, group, rank);
  }
}

Wait Collectives::wait_in(GroupId id, uint64_t number, Operation operation) const {
  const Group &group = groups_.at(id);
  std::string name = sprint("{} {}", name_of(operation), number + 1);
  if (group.members != groups_.at(kWorld).members) name += " of ranks " + group.members.text(8);
  using wire::step::WaitKind;
  const auto kind = group.lifespan == Lifespan::one_round ? WaitKind::one_round : WaitKind::round;
  return {{id, number}, name, group.members, {}, kind};
}

void Collectives::list_waits(Reporter::Waits &waits) const {
  for (const auto &[id, group] : groups_) {
    for (const auto &[number, round] : group.rounds) {
      if (round.waiters.empty()) continue;
      Wait &wait = waits.emplace_back(wait_in(id, number, round.call->operation));
      for (const Waiter &waiter : round.waiters) wait.waiting.add(waiter.rank);
    }
  }
}

std::vector<wire::step::Progress> Collectives::progress() const {
  std::vector<wire::step::Progress> all;
  all.reserve(groups_.size());
  for (const auto &[id, group] : groups_) all.push_back({id, group.completed});
  return all;
}

void Collectives::doom(const wire::step::Doomed &doomed) {
  const auto entry = groups_.find(doomed.id.group);
  if (entry == groups_.end() || !entry->second.rounds.contains(doomed.id.round)) return;
  Group &group = entry->second;
  group.doomed = doomed;
  const Outcome outcome(doomed.fault, {});
  auto round = group.rounds.find(doomed.id.round);
  for (; round != group.rounds.end(); round = group.rounds.erase(round)) {
    for (const Waiter &waiter : round->second.waiters) waiter.done(outcome);
  }
  reporter_.touch();
}

bool Collectives::release(GroupId id, Rank rank) {
  check_member(id, rank);
  auto &seats = groups_.at(id).seats;
  depart(id, groups_.at(id), rank);
  seats.at(rank).released = true;
  if (!std::all_of(seats.begin(), seats.end(), [](auto &seat) { return seat.second.released; })) {
    return false;
  }
  groups_.erase(id);
  return true;
}

}  // namespace muster::core
