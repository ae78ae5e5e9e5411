#include "exchange/allgather.hpp"

#include "util/limits.hpp"
#include "util/tree.hpp"

namespace muster::core {
namespace {

using wire::Operation;
using wire::step::Gather;
using wire::step::Milestones;
using wire::step::Result;
using wire::step::Wait;

// It moves whole stretches of consecutive ranks. Each node sorts what it passes up, so with the
// usual layouts the root has few.
Bytes in_rank_order(Bytes parts) {
  std::vector<std::pair<Rank, View>> stretches;
  Rank next = 0;
  for (Reader in(parts); !in.done();) {
    const char *start = in.rest().data();
    const Rank rank = wire::take<wire::Part>(in).rank;
    if (stretches.empty() || rank != next) stretches.emplace_back(rank, View(start, start));
    View &stretch = stretches.back().second;
    stretch = {stretch.data(), in.rest().data()};
    next = rank + 1;
  }
  const auto by_rank = [](const auto &a, const auto &b) { return a.first < b.first; };
  if (std::is_sorted(stretches.begin(), stretches.end(), by_rank)) return parts;
  std::sort(stretches.begin(), stretches.end(), by_rank);
  Bytes sorted;
  sorted.reserve(parts.size());
  for (const auto &[first, stretch] : stretches) sorted += stretch;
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
  group.cascade = Cascade(nodes, position);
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
  const auto group = groups_.find(result.group);
  if (group == groups_.end() || !group->second.rounds.contains(result.round)) return;
  if (!group->second.children.empty()) outside_.multicast(group->second.children, result);
  conclude(result.group, group->second, result.round, Outcome(result.fault, result.parts));
}

void Collectives::receive(const wire::step::Slice &slice) {
  const auto group = groups_.find(slice.group);
  if (group == groups_.end()) return;
  const auto round = group->second.rounds.find(slice.round);
  if (round == group->second.rounds.end()) return;
  group->second.cascade.pass_on(outside_, slice);
  if (SharedBytes parts = round->second.slices.add(slice)) {
    conclude(slice.group, group->second, slice.round, Outcome({}, std::move(parts)));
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
  Bytes parts = in_rank_order(std::move(round.parts));
  if (group.parent) {
    outside_.send(*group.parent,
                  Gather{id, number, *round.call, round.witness, round.fault, parts});
    return;
  }
  const Outcome outcome(round.fault, share(std::move(parts)));
  if (group.cascade.suits(outcome.parts())) {
    group.cascade.pour(outside_, id, number, outcome.parts());
  } else if (!group.children.empty()) {
    outside_.multicast(group.children, Result{id, number, outcome.fault(), outcome.parts()});
  }
  conclude(id, group, number, outcome);
}

// Rounds finish in order, or an older fence could undo a newer one's puts.
void Collectives::conclude(GroupId id, Group &group, uint64_t number, const Outcome &outcome) {
  if (number != group.rounds.begin()->first) {
    group.rounds.at(number).held.emplace(outcome.fault(), outcome.shared_parts());
    return;
  }
  finish(id, group, outcome);
  while (!group.rounds.empty() && group.rounds.begin()->second.held) {
    finish(id, group, *group.rounds.begin()->second.held);
  }
  if (group.lifespan == Lifespan::one_round) groups_.erase(id);
}

// The group's oldest round.
void Collectives::finish(GroupId id, Group &group, const Outcome &outcome) {
  const auto entry = group.rounds.extract(group.rounds.begin());
  const Round &round = entry.mapped();
  group.completed = entry.key() + 1;
  reporter_.touch();
  reporter_.reached(&Milestones::released);

  Fault fault;
  if (!outcome.fault() && round.call->operation == Operation::fence && !outcome.parts().empty()) {
    fault = attempt([&] { commit_(id, outcome.parts()); });
  }
  const Outcome failure(fault, View());
  for (const Waiter &waiter : round.waiters) waiter.done(fault ? failure : outcome);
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
  const Outcome outcome(doomed.fault, View());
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
