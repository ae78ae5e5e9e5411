#include "exchange/allgather.hpp"

#include <utility>

#include "util/limits.hpp"
#include "util/tree.hpp"

namespace muster::exchange {
namespace {

using wire::Operation;

// Makes a wire::Part in place, because a fence's part can be very large.
SharedBytes encode_part(Rank rank, Bytes bytes) {
  if (bytes.empty()) return nullptr;
  bytes.insert(0, wire::encode(rank) + wire::encode(static_cast<uint32_t>(bytes.size())));
  return share(std::move(bytes));
}

}  // namespace

SharedBytes RoundResult::shared_parts() const {
  if (!shared_) shared_ = share(Bytes(parts_));
  return shared_;
}

Allgather::Allgather(NodeId self, uint32_t fanout, const RankSet &local_ranks,
                     step::Transport &transport, health::Reporter &reporter, Commit commit)
    : self_(self),
      fanout_(fanout),
      local_ranks_(local_ranks),
      transport_(transport),
      reporter_(reporter),
      commit_(std::move(commit)) {
  transport.on<Gather>([this](NodeId, const Gather &message) { receive(message); });
  transport.on<Broadcast>([this](NodeId, const Broadcast &message) { receive(message); });
  transport.on<Segment>([this](NodeId, const Segment &message) { receive(message); });
  transport.on<UpwardSegment>([this](NodeId, const UpwardSegment &message) { receive(message); });
  transport.on<Collect>([this](NodeId from, const Collect &message) { receive(from, message); });
  transport.on<health::WaitFailed>([this](NodeId, const health::WaitFailed &failed) {
    if (failed.id.key.empty()) fail_wait(failed);
  });
  transport.on<health::AgentsLost>(
      [this](NodeId, const health::AgentsLost &lost) { agents_lost(lost.ranks); });
  transport.on_node_gone([this](NodeId node) { node_gone(node); });
  reporter.add_source([this](health::Reporter::Waits &waits) { list_waits(waits); });
}

bool Allgather::is_defined(GroupId id) const {
  const auto group = groups_.find(id);
  return group != groups_.end() && !group->second.members.empty();
}

void Allgather::define(GroupId id, const RankSet &members, std::span<const NodeId> nodes,
                       Lifespan lifespan) {
  if (is_defined(id)) return;
  Group &group = groups_[id];
  group.members = members;
  group.lifespan = lifespan;
  if (const auto earlier = compacted_.extract(id)) group.completed = earlier.mapped().completed;
  for (const Rank rank : local_ranks_.within(members).list()) {
    group.local_members[rank] = {.entered = group.completed};
  }

  const Tree tree{static_cast<uint32_t>(nodes.size()), fanout_};
  const auto position =
      static_cast<uint32_t>(std::lower_bound(nodes.begin(), nodes.end(), self_) - nodes.begin());
  if (const auto parent = tree.parent(position)) group.parent = nodes[*parent];
  const auto [begin, end] = tree.children(position);
  group.children.assign(nodes.begin() + begin, nodes.begin() + end);
  group.pipeline = PipelinedBcast(nodes, position, group.parent, group.children);
}

bool Allgather::compact(GroupId id) {
  const Group &group = groups_.at(id);
  if (!group.rounds.empty() || group.failed) return false;
  compacted_[id] = {group.completed, static_cast<uint32_t>(group.members.size()),
                    local_ranks_.within(group.members)};
  groups_.erase(id);
  return true;
}

void Allgather::check_member(GroupId id, Rank rank) const {
  if (const auto group = groups_.find(id); group != groups_.end()) {
    const auto member = group->second.local_members.find(rank);
    if (member != group->second.local_members.end() && !member->second.released) return;
  }
  fail(MUSTER_ERR_ARGUMENT, "rank {} is not in that group, or has left it", rank);
}

void Allgather::check_room(GroupId id, Rank rank) const {
  check_member(id, rank);
  const Group &group = groups_.at(id);
  if (group.failed && group.local_members.at(rank).entered >= group.failed->id.round)
    throw Exception(group.failed->error);
  if (group.local_members.at(rank).entered - group.completed >= limits::kWaits) {
    fail(MUSTER_ERR_LIMIT, "rank {} is already in {} collectives, which is the limit", rank,
         limits::kWaits);
  }
}

void Allgather::enter(GroupId id, Rank rank, const wire::Call &call, Bytes part, Done done) {
  check_room(id, rank);
  Group &group = groups_.at(id);
  const uint64_t number = group.local_members.at(rank).entered++;
  Round &round = group.rounds[number];
  merge(round, call, rank);
  round.waiters.reserve(group.local_members.size());
  round.waiters.push_back({rank, std::move(done), encode_part(rank, std::move(part))});
  if (const SharedBytes &encoded = round.waiters.back().part) round.parts.add_parts(encoded);
  reporter_.touch();
  if (round.waiters.size() == group.local_members.size())
    reporter_.reached(&health::Milestones::arrived);
  advance(id, group, number);
}

Allgather::Round *Allgather::find_round(GroupId id, uint64_t number) {
  const auto group = groups_.find(id);
  if (group == groups_.end()) return nullptr;
  const auto round = group->second.rounds.find(number);
  return round == group->second.rounds.end() ? nullptr : &round->second;
}

void Allgather::receive(const Gather &gather) {
  Group &group = groups_[gather.group];
  Round &round = group.rounds[gather.round];
  if (!round.error) round.error = gather.error;
  merge(round, gather.call, gather.first_rank);
  if (!gather.parts.empty()) round.parts.add_parts(share(Bytes(gather.parts)));
  round.withheld_below += gather.withheld;
  round.withheld_below_for_second_tree += gather.withheld_for_second_tree;
  ++round.children_received;
  if (!lost_.empty()) reporter_.touch();
  advance(gather.group, group, gather.round);
}

void Allgather::receive(const Broadcast &result) {
  if (find_round(result.group, result.round) == nullptr) return;
  Group &group = groups_.at(result.group);
  if (!group.children.empty()) transport_.multicast(group.children, result);
  conclude(result.group, group, result.round, RoundResult(result.error, result.parts));
}

void Allgather::receive(NodeId from, const Collect &collect) {
  Round *round = find_round(collect.group, collect.round);
  if (round == nullptr) return;
  start_pipeline(groups_.at(collect.group), *round, collect);
  std::erase(round->pipelined.value().uninformed_children, from);
  conclude_if_complete(collect.group, collect.round);
}

void Allgather::start_pipeline(const Group &group, Round &round, const Collect &collect) {
  if (round.pipelined) return;
  round.pipelined = {collect, group.children};
  transport_.multicast(group.children, collect);
  if (group.parent) transport_.send(*group.parent, collect);
  for (Waiter &waiter : round.waiters) waiter.part.reset();
  Runs parts = std::exchange(round.parts, {});
  cut_into_segments(parts, self_, collect, [&](const Segment &segment) {
    group.parent ? transport_.send(*group.parent, UpwardSegment{segment})
                 : group.pipeline.pass_on(transport_, segment);
  });
  if (!group.parent) round.pipelined->segments = std::move(parts);
  if (lost_.empty()) return;
  contact_pipeline_parents(group, round);
  reporter_.touch();
}

void Allgather::receive(const UpwardSegment &segment) {
  if (find_round(segment.of.group, segment.of.round) == nullptr) return;
  const std::optional<NodeId> parent = groups_.at(segment.of.group).parent;
  parent ? transport_.send(*parent, segment) : receive(static_cast<const Segment &>(segment));
}

void Allgather::receive(const Segment &segment) {
  Round *round = find_round(segment.of.group, segment.of.round);
  if (round == nullptr) return;
  const Group &group = groups_.at(segment.of.group);
  start_pipeline(group, *round, segment.of);
  group.pipeline.pass_on(transport_, segment);
  round->pipelined.value().add(segment);
  conclude_if_complete(segment.of.group, segment.of.round);
}

void Allgather::conclude_if_complete(GroupId id, uint64_t number) {
  Round *round = find_round(id, number);
  if (round == nullptr || round->held || !round->pipelined || !round->pipelined->is_complete(gone_))
    return;
  conclude(id, groups_.at(id), number,
           RoundResult({}, share(round->pipelined->segments.take_in_order())));
}

void Allgather::merge(Round &round, const wire::Call &call, Rank rank) {
  if (!round.calls) round.calls = wire::CallCheck<wire::Call>({call, rank});
  round.calls->add({call, rank});
  if (!round.error && !round.calls->agrees()) round.error = round.calls->mismatch();
}

void Allgather::check_size(Round &round) {
  if (round.parts.size() + round.withheld_below > limits::kCollective && !round.error) {
    round.error = {MUSTER_ERR_LIMIT,
                   str_format("the ranks together bring more to one {} than the limit of {} bytes",
                              name_of(round.call().operation), limits::kCollective)};
  }
  if (round.error) std::tie(round.parts, round.withheld_below) = std::tuple(Runs(), 0);
}

// A round with an error still waits for all members, so that all ranks keep the same round number.
void Allgather::advance(GroupId id, Group &group, uint64_t number) {
  Round &round = group.rounds.at(number);
  check_size(round);
  if (group.members.empty() || round.waiters.size() < group.local_members.size() ||
      round.children_received < group.children.size()) {
    return;
  }
  round.is_gathered = true;
  round.was_gathered_late = !lost_.empty() && !lost_.within(group.members).empty();
  const uint64_t total = round.parts.size() + round.withheld_below;
  const bool is_small = round.parts.size() < kLeastPipelined;
  const uint64_t for_second_tree =
      round.withheld_below_for_second_tree +
      (group.parent && is_small ? 0 : bytes_for_second_tree(round.parts.size(), self_));
  if (group.parent) {
    const Bytes parts = is_small ? round.parts.take_in_order() : "";
    return transport_.send(*group.parent,
                           Gather{id, number, round.call(), round.calls->least().rank, round.error,
                                  parts, total - parts.size(), for_second_tree});
  }
  if (total >= kLeastPipelined && !group.children.empty()) {
    start_pipeline(group, round, {id, number, total, for_second_tree});
    return conclude_if_complete(id, number);
  }
  for (Waiter &waiter : round.waiters) {
    if (!round.error) waiter.part.reset();
  }
  const RoundResult outcome(round.error, share(round.parts.take_in_order()));
  if (!group.children.empty())
    transport_.multicast(group.children, Broadcast{id, number, outcome.error(), outcome.parts()});
  conclude(id, group, number, outcome);
}

// Rounds finish in order, or an older fence could undo a newer one's puts.
void Allgather::conclude(GroupId id, Group &group, uint64_t number, const RoundResult &outcome) {
  if (number != group.rounds.begin()->first) {
    group.rounds.at(number).held.emplace(outcome.error(), outcome.shared_parts());
    return;
  }
  finish(id, group, outcome);
  while (!group.rounds.empty() && group.rounds.begin()->second.held) {
    finish(id, group, *group.rounds.begin()->second.held);
  }
  if (group.lifespan == Lifespan::one_round) groups_.erase(id);
}

// Finishes the group's oldest round.
void Allgather::finish(GroupId id, Group &group, const RoundResult &outcome) {
  const auto entry = group.rounds.extract(group.rounds.begin());
  const Round &round = entry.mapped();
  group.completed = entry.key() + 1;
  reporter_.touch();
  reporter_.reached(&health::Milestones::released);

  Error error = outcome.error();
  const bool is_fence = round.call().operation == Operation::fence;
  if (!error && is_fence && !outcome.parts().empty())
    error = catch_error([&] { commit_(id, outcome.parts()); });
  RoundResult without_parts(error, View());
  for (const Waiter &waiter : round.waiters) {
    without_parts.own_part = waiter.part ? wire::decode<wire::Part>(*waiter.part).bytes : View();
    waiter.done(error || is_fence ? without_parts : outcome);
  }
}

void Allgather::report_leave(GroupId id, const Group &group, Rank rank) {
  const auto size = static_cast<uint32_t>(group.members.size());
  reporter_.add(health::GroupLeave{id, size, rank, group.completed});
}

void Allgather::withdraw(Rank rank) {
  for (const auto &[id, group] : compacted_) {
    if (!group.local_ranks.contains(rank)) continue;
    reporter_.add(health::GroupLeave{id, group.size, rank, group.completed});
  }
  for (const auto &[id, group] : groups_) {
    const auto member = group.local_members.find(rank);
    if (member != group.local_members.end() && !member->second.released)
      report_leave(id, group, rank);
  }
}

health::Wait Allgather::wait_in(GroupId id, uint64_t number, Operation operation) const {
  const Group &group = groups_.at(id);
  std::string name = str_format("{} {}", name_of(operation), number + 1);
  if (group.members != groups_.at(kWorld).members) name += " of ranks " + group.members.text(8);
  if (!group.round_name.empty()) name = group.round_name;
  using health::WaitKind;
  const auto kind =
      group.lifespan == Lifespan::one_round ? health::WaitKind::one_round : health::WaitKind::round;
  return {{id, number}, name, group.members, {}, kind};
}

void Allgather::agents_lost(const RankSet &ranks) {
  lost_ = ranks;
  reporter_.touch();
  for (const auto &[id, group] : groups_) {
    for (const auto &[number, round] : group.rounds) contact_pipeline_parents(group, round);
  }
}

// A parent may have died before it dialled, and only a message to it shows that it is gone.
void Allgather::contact_pipeline_parents(const Group &group, const Round &round) {
  if (round.pipelined) transport_.multicast(group.pipeline.parents(), round.pipelined->round);
}

void Allgather::node_gone(NodeId node) {
  gone_.insert(node);
  if (!lost_.empty()) reporter_.touch();
  std::vector<std::pair<GroupId, uint64_t>> open_rounds;
  for (const auto &[id, group] : groups_) {
    for (const auto &[number, round] : group.rounds) open_rounds.emplace_back(id, number);
  }
  for (const auto &[id, number] : open_rounds) conclude_if_complete(id, number);
}

// A lost agent may have completed the round and passed everything on, and then the result is only
// in transit. It cannot have if this node had not yet contributed, or if the root still lacks
// parts. And it has not if its link to this node has closed without the rest of the result.
bool Allgather::would_need_a_lost_agent(const Group &group, const Round &round) const {
  if (!round.calls || round.held) return false;
  if (!round.is_gathered || round.was_gathered_late) return true;
  if (!round.pipelined) return group.parent && gone_.contains(*group.parent);
  return group.parent ? round.pipelined->is_cut_off(group.pipeline, gone_)
                      : round.pipelined->segments.size() < round.pipelined->round.total;
}

void Allgather::list_waits(health::Reporter::Waits &waits) const {
  for (const auto &[id, group] : groups_) {
    for (const auto &[number, round] : group.rounds) {
      RankSet waiting;
      for (const Waiter &waiter : round.waiters) {
        if (waiter.is_waiting) waiting.add(waiter.rank);
      }
      RankSet needs =
          would_need_a_lost_agent(group, round) ? lost_.within(group.members) : RankSet();
      if (waiting.empty() && needs.empty()) continue;
      health::Wait &wait = waits.emplace_back(wait_in(id, number, round.call().operation));
      wait.waiting = std::move(waiting);
      wait.needs = std::move(needs);
      wait.instance = round.instance;
    }
  }
}

std::vector<health::Progress> Allgather::progress() const {
  std::vector<health::Progress> all;
  all.reserve(groups_.size());
  for (const auto &[id, group] : groups_) all.push_back({id, group.completed});
  for (const auto &[id, group] : compacted_) all.push_back({id, group.completed});
  return all;
}

void Allgather::fail_wait(const health::WaitFailed &failed) {
  const auto entry = groups_.find(failed.id.group);
  if (entry == groups_.end() || !entry->second.rounds.contains(failed.id.round)) return;
  Group &group = entry->second;
  group.failed = failed;
  const RoundResult outcome(failed.error, View());
  auto round = group.rounds.find(failed.id.round);
  for (; round != group.rounds.end(); round = group.rounds.erase(round)) {
    for (const Waiter &waiter : round->second.waiters) waiter.done(outcome);
  }
  reporter_.touch();
}

bool Allgather::cancel(GroupId id, uint64_t number) {
  const auto compacted = compacted_.find(id);
  if (compacted != compacted_.end() && number < compacted->second.completed) return false;
  Group &group = groups_[id];
  if (number < group.completed) return false;
  Round &round = group.rounds[number];
  if (round.is_gathered) return false;
  if (!round.error) round.error = {kCancelled, "a member has cancelled the round"};
  return true;
}

void Allgather::set_waiting(GroupId id, uint64_t number, Rank rank, bool is_waiting) {
  for (Waiter &waiter : groups_.at(id).rounds.at(number).waiters) {
    if (waiter.rank == rank) waiter.is_waiting = is_waiting;
  }
  reporter_.touch();
}

bool Allgather::release(GroupId id, Rank rank) {
  check_member(id, rank);
  auto &local_members = groups_.at(id).local_members;
  report_leave(id, groups_.at(id), rank);
  local_members.at(rank).released = true;
  if (!std::all_of(local_members.begin(), local_members.end(),
                   [](auto &member) { return member.second.released; })) {
    return false;
  }
  groups_.erase(id);
  return true;
}

}  // namespace muster::exchange
