#include "health/hub_snapshot.hpp"

#include <array>

namespace muster::core {
namespace {

using wire::status::State;
using wire::step::Wait;
using wire::step::WaitKind;
using Runs = std::vector<RankSet::Run>;

void append(Runs &runs, const RankSet &ranks) {
  runs.insert(runs.end(), ranks.runs().begin(), ranks.runs().end());
}

// All nodes' share of something, as one set. `share` gives a pointer to it, or null.
template <class Share>
RankSet gathered(const Ledger &ledger, Share share) {
  Runs runs;
  for (const auto &[node, sheet] : ledger.sheets()) {
    if (const RankSet *ranks = share(node, sheet)) append(runs, *ranks);
  }
  return RankSet::of_runs(std::move(runs));
}

}  // namespace

Picture::Picture(const Registry &registry, const Ledger &ledger, const Board &board)
    : registry(registry), ledger(ledger) {
  for (const auto &[rank, fate] : ledger.fates()) {
    ended.add(rank);
    if (fate.is_failure()) failed.add(rank);
    if (fate.loss != Ledger::Loss::none) lost.add(rank);
    if (fate.engaged) unfinalized.add(rank);
  }
  living = RankSet::below(registry.size()).without(ended);

  using Sheet = Ledger::Sheet;
  joined = gathered(ledger, [](NodeId, const Sheet &sheet) { return &sheet.joined; });
  engaged = gathered(ledger, [](NodeId, const Sheet &sheet) { return &sheet.engaged; });
  answered = gathered(ledger, [&](NodeId node, const Sheet &sheet) {
    return sheet.present ? &registry.roster()[node].ranks : nullptr;
  });
  stopped = gathered(ledger, [](NodeId, const Sheet &sheet) {
    return sheet.present ? &sheet.present->stopped : nullptr;
  });
  blocked = gathered(ledger, [](NodeId, const Sheet &sheet) {
    return sheet.present ? &sheet.present->blocked : nullptr;
  });
  merge_stalls();
  find_missing(board);
}

void Picture::merge_stalls() {
  struct Merged {
    Stall stall;
    Runs waiting{};
    Runs needs{};
  };
  std::map<wire::step::WaitId, Merged> by_id;
  Runs all;
  for (const auto &[node, sheet] : ledger.sheets()) {
    for (const Wait &wait : sheet.waits) {
      auto entry = by_id.find(wait.id);
      if (entry == by_id.end()) entry = by_id.emplace(wait.id, Merged{{wait}}).first;
      Merged &merged = entry->second;
      merged.stall.wait.age_ms = std::max(merged.stall.wait.age_ms, wait.age_ms);
      merged.stall.nodes.push_back(node);
      append(merged.waiting, wait.waiting);
      append(merged.needs, wait.needs);
      append(all, wait.waiting);
    }
  }
  waiting = RankSet::of_runs(std::move(all)).without(ended);
  for (auto &[id, merged] : by_id) {
    Wait &wait = merged.stall.wait;
    wait.waiting = RankSet::of_runs(std::move(merged.waiting));
    wait.needs = RankSet::of_runs(std::move(merged.needs));
    if (wait.members.empty()) wait.members = RankSet::below(registry.size());
    // A rank that has ended may have done its part in a round, but it no longer waits.
    merged.stall.missing = wait.members.without(wait.waiting);
    wait.waiting = wait.waiting.without(ended);
    if (!wait.waiting.empty()) stalls.push_back(std::move(merged.stall));
  }
  std::stable_sort(stalls.begin(), stalls.end(),
                   [](const Stall &a, const Stall &b) { return a.wait.age_ms > b.wait.age_ms; });
}

void Picture::find_missing(const Board &board) {
  std::map<GroupId, uint64_t> rounds_done;
  for (const auto &[node, sheet] : ledger.sheets()) {
    if (!sheet.present) continue;
    for (const auto &[group, rounds] : sheet.present->progress) {
      rounds_done[group] = std::max(rounds_done[group], rounds);
    }
  }
  for (Stall &stall : stalls) {
    const wire::step::WaitId &id = stall.wait.id;
    if (stall.wait.kind == WaitKind::round) {
      for (const auto &[rank, rounds] : ledger.departures(id.group)) {
        rounds_done[id.group] = std::max(rounds_done[id.group], rounds);
      }
    }
    if (id.key == shelved(wire::step::Shelf::roster)) stall.missing = without_agent();
    if (stall.wait.kind == WaitKind::any_one) {
      stall.is_met = board.has(id.key);
    } else {
      stall.is_met = stall.missing.empty() || (id.key.empty() && rounds_done[id.group] > id.round);
    }
    if (stall.is_met) stall.missing = {};
  }
}

RankSet Picture::without_agent() const {
  if (registry.complete()) return {};
  Runs runs;
  for (const wire::NodeEntry &entry : registry.roster()) append(runs, entry.ranks);
  return living.without(RankSet::of_runs(std::move(runs)));
}

// A group that lasts one round leaves no record of who has finished it, so it may always be met.
// And what a rank sent on its own links can arrive after it has ended.
bool Picture::is_standstill() const {
  const auto may_be_met = [this](const Stall &stall) {
    return stall.is_met || stall.wait.kind == WaitKind::one_round ||
           (stall.wait.kind == WaitKind::direct && !stall.missing.within(ended).empty());
  };
  return !stalls.empty() && waiting == living &&
         std::none_of(stalls.begin(), stalls.end(), may_be_met);
}

wire::status::Step Picture::status() const {
  wire::status::Step step;
  step.name = registry.step();
  step.size = registry.size();
  step.node_count = static_cast<uint32_t>(registry.roster().size());
  step.deadlock = is_standstill() && living.without(answered).empty();
  for (const Stall &stall : stalls) {
    const Wait &wait = stall.wait;
    step.waits.push_back({wait.name, wait.age_ms, wait.members, wait.waiting, stall.missing,
                          wait.kind == WaitKind::any_one && !stall.is_met});
  }

  const std::array<std::pair<State, RankSet>, 6> states{
      {{State::ended, ended},
       {State::no_answer, living.without(answered)},
       {State::stopped, stopped},
       {State::never_joined, living.without(joined).without(waiting)},
       {State::waiting, waiting},
       {State::running, living}}};
  for (const wire::NodeEntry &entry : registry.roster()) {
    RankSet rest = entry.ranks;
    for (const auto &[state, in_state] : states) {
      RankSet ranks = rest.within(in_state);
      if (ranks.empty()) continue;
      rest = rest.without(ranks);
      step.ranks.push_back({entry.host, std::move(ranks), state});
    }
  }
  if (RankSet ranks = without_agent(); !ranks.empty()) {
    step.ranks.push_back({registry.awaited_hosts(), std::move(ranks), State::no_agent});
  }
  return step;
}

}  // namespace muster::core
