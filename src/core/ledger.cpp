#include "core/ledger.hpp"

#include <sys/wait.h>

#include "base/status.hpp"

namespace muster::core {
namespace {

using wire::step::Wait;
using wire::step::WaitKind;

constexpr size_t kMostNamed = 8;

}  // namespace

void Ledger::record(NodeId node, const wire::step::Report &report) {
  joined_.add(report.joined);
  for (const auto &[group, size, rank, rounds] : report.departures) {
    Departures &departures = departures_[group];
    departures.rounds[rank] = rounds;
    if (departures.rounds.size() == size) departures_.erase(group);
  }
  for (const auto &[rank, status] : report.exits) end(rank, {node, status});
  waits_.erase(node);
  if (!report.waits.empty()) waits_[node] = report.waits;
}

void Ledger::node_gone(NodeId node) {
  waits_.erase(node);
  for (const Rank rank : registry_.roster().at(node).ranks.list()) end(rank, {node, {}, true});
}

void Ledger::end(Rank rank, Fate fate) {
  fate.order = fates_.size();
  if (!fates_.emplace(rank, fate).second) return;
  ended_.add(rank);
  if (fate.is_failure()) failed_.add(rank);
}

std::vector<Ledger::Stall> Ledger::stalls() const {
  std::map<wire::step::WaitId, Stall> merged;
  for (const auto &[node, waits] : waits_) {
    for (const Wait &wait : waits) {
      Stall &stall = merged.try_emplace(wait.id, Stall{wait, {}}).first->second;
      stall.wait.waiting.add(wait.waiting);
      stall.wait.needs.add(wait.needs);
      stall.wait.age_ms = std::max(stall.wait.age_ms, wait.age_ms);
      stall.nodes.push_back(node);
    }
  }
  std::vector<Stall> list;
  for (auto &[id, stall] : merged) {
    stall.wait.waiting = stall.wait.waiting.without(ended_);
    if (!stall.wait.waiting.empty()) list.push_back(std::move(stall));
  }
  return list;
}

RankSet Ledger::all_waiting() const {
  RankSet ranks;
  for (const auto &[node, waits] : waits_) {
    for (const Wait &wait : waits) ranks.add(wait.waiting);
  }
  return ranks;
}

// The members that have ended, or given the group up, without seeing this round through.
RankSet Ledger::deserters(const Wait &wait) const {
  // A group that lasts one round leaves no record of who finished it, so a rank that ended well may
  // just be ahead of a result that is still on its way.
  if (wait.kind == WaitKind::one_round) return failed_.within(wait.members);
  RankSet gone = ended_.within(wait.members);
  RankSet finished;
  if (const auto departures = departures_.find(wait.id.group); departures != departures_.end()) {
    for (const auto &[rank, rounds] : departures->second.rounds) {
      (rounds > wait.id.round ? finished : gone).add(rank);
    }
  }
  return gone.without(finished);
}

std::optional<Ledger::Cause> Ledger::cause_of(const Stall &stall) const {
  RankSet suspects;
  if (stall.wait.kind == WaitKind::direct) {
    suspects = stall.wait.needs.within(ended_);
  } else if (stall.wait.id.key.empty()) {
    suspects = deserters(stall.wait);
  } else if (!failed_.empty() && stall.wait.id.key != shelved(wire::step::Shelf::roster) &&
             RankSet::below(registry_.size()).without(ended_).without(all_waiting()).empty()) {
    // A rank that waits might yet publish from another thread, so it takes a failure to be sure.
    suspects = failed_;
  }
  if (suspects.empty()) return std::nullopt;
  return blame(suspects);
}

// A crash makes other ranks fail in turn, and their reports can arrive first. So a signal outranks
// an exit code, and that a clean exit; among equals the earliest is named.
Ledger::Cause Ledger::blame(const RankSet &suspects) const {
  const std::vector<Rank> ended = suspects.within(ended_).list();
  if (ended.empty()) {
    return {sprint("rank {} on {} has left the group", suspects.front(),
                   registry_.host(node_of(suspects.front())))};
  }
  const auto weight = [&](Rank rank) {
    const Fate &fate = fates_.at(rank);
    const bool violent = fate.lost || WIFSIGNALED(fate.status.value_or(0));
    return std::tuple(!violent, !fate.is_failure(), fate.order);
  };
  const Rank rank = *std::min_element(ended.begin(), ended.end(),
                                      [&](Rank a, Rank b) { return weight(a) < weight(b); });
  const Fate &fate = fates_.at(rank);
  const std::string host = registry_.host(fate.node);
  if (fate.lost) {
    const RankSet &ranks = registry_.roster().at(fate.node).ranks;
    return {sprint("the agent on {} is gone, and with it {} {}", host,
                   ranks.size() == 1 ? "rank" : "ranks", ranks.text(kMostNamed))};
  }
  return {sprint("rank {} on {} {}{}", rank, host,
                 fate.status ? describe_status(*fate.status) : "ended",
                 joined_.contains(rank) ? "" : " before joining"),
          std::max(exit_code_of(fate.status.value_or(0)), 1)};
}

NodeId Ledger::node_of(Rank rank) const {
  NodeId node = 0;
  while (!registry_.roster().at(node).ranks.contains(rank)) ++node;
  return node;
}

std::string Ledger::awaited_by(const Stall &stall) const {
  const bool is_fetch = stall.wait.kind == WaitKind::any_one;
  const RankSet members = is_fetch ? RankSet::below(registry_.size()) : stall.wait.members;
  RankSet missing = members.without(stall.wait.waiting);
  if (missing.empty()) return is_fetch ? "a key that every rank waits for" : "its data to arrive";
  const std::string count = sprint("{}{} of {}", is_fetch ? "any of " : "", missing.size(),
                                   counted(members.size(), "rank"));

  const RankSet everyone = RankSet::below(registry_.size());
  const std::array<std::pair<RankSet, View>, 4> states{
      {{ended_, "ended"},
       {everyone.without(joined_), "never joined"},
       {all_waiting(), "waiting for something else"},
       {everyone, "joined, not waiting"}}};
  std::vector<std::string> pieces;
  for (NodeId node = 0; node < registry_.roster().size() && pieces.size() < kMostNamed; ++node) {
    for (const auto &[in_state, name] : states) {
      const RankSet ranks = registry_.roster()[node].ranks.within(missing).within(in_state);
      if (ranks.empty()) continue;
      pieces.push_back(sprint("{} on {} ({})", ranks.text(kMostNamed), registry_.host(node), name));
      missing = missing.without(ranks);
    }
  }
  if (!missing.empty()) {
    pieces.push_back(
        sprint("{} ({})", missing.text(kMostNamed),
               pieces.size() < kMostNamed ? "no agent has joined from there" : "elsewhere"));
  }
  return count + ": " + join(pieces, ", ");
}

}  // namespace muster::core
