#include "health/hub_survivors.hpp"

#include "health/hub_warnings.hpp"
#include "util/timeouts.hpp"
#include "wire/stacks.hpp"

namespace muster::health {
namespace {

using Action = Judgement::Action;

// The ranks that the others may be waiting for.
struct Suspects {
  RankSet gone{};
  Cause cause{};
  Time known_at{};
  // With neither, they have exited with 0.
  bool has_failed = false;
  bool may_have_crashed = false;
  bool has_restarted = false;
};

// The lowest number, as in Departure::program, among all active ranks.
uint32_t oldest_program(const Snapshot &snapshot) {
  uint32_t oldest = UINT32_MAX;
  for (const auto &[node, report] : snapshot.reports.by_node()) {
    if (!report.active.empty()) oldest = std::min(oldest, report.oldest_program);
  }
  return oldest;
}

// A rank whose task goes on may yet come back, with another program or another process group. It is
// given up on only if its program may have crashed.
std::optional<Suspects> find_suspects(const Snapshot &snapshot) {
  // A task's later program can meet only the later programs of other tasks.
  const uint32_t oldest = oldest_program(snapshot);
  Suspects suspects;
  for (const auto &[rank, departure] : snapshot.reports.departures()) {
    const bool has_ended = snapshot.ended.contains(rank);
    const bool has_failed =
        has_ended && snapshot.broken.contains(rank) && !departure.can_finalize();
    const bool may_have_crashed = departure.may_have_crashed() && departure.program >= oldest;
    const bool has_left =
        departure.state != RankState::broken && (has_ended || departure.awaits_others);
    if (has_failed || may_have_crashed || has_left) suspects.gone.add(rank);
    suspects.has_failed = suspects.has_failed || has_failed;
    suspects.may_have_crashed = suspects.may_have_crashed || may_have_crashed;
  }
  if (!suspects.gone.empty()) {
    const RankSet failed = suspects.gone.within(snapshot.broken);
    suspects.cause = root_cause(snapshot, failed.empty() ? suspects.gone : failed,
                                failed.empty() ? suspects.gone : RankSet());
    suspects.known_at = snapshot.reports.departures().at(suspects.cause.rank.value()).known_at;
    return suspects;
  }
  for (const auto &[rank, earlier] : snapshot.reports.restarts()) {
    if (earlier.program >= oldest)
      return Suspects{.cause = describe_departure(snapshot, earlier),
                      .known_at = earlier.known_at,
                      .has_restarted = true};
  }
  return std::nullopt;
}

bool is_starting_up(const Snapshot &snapshot, Rank rank) {
  const auto &waits = snapshot.library_waits;
  return snapshot.waiting.contains(rank) ||
         std::any_of(waits.begin(), waits.end(), [&](const PendingWait &one) {
           return one.wait.name.starts_with("MPI_Init") && one.wait.waiting.contains(rank);
         });
}

// Those whose wait lacks one of these ranks.
RankSet waiting_for(const Snapshot &snapshot, const RankSet &ranks) {
  RankSet waiting;
  for (const PendingWait &pending : snapshot.waits) {
    if (!pending.missing.within(ranks).empty()) waiting.add(pending.wait.waiting);
  }
  return waiting;
}

const std::string &call_of(const Snapshot &snapshot, Rank rank) {
  const auto &waits = snapshot.in_library.contains(rank) ? snapshot.library_waits : snapshot.waits;
  return std::find_if(waits.begin(), waits.end(),
                      [&](const PendingWait &one) { return one.wait.waiting.contains(rank); })
      ->wait.name;
}

}  // namespace

Judgement judge_blocked_survivors(const Snapshot &snapshot) {
  const std::optional<Suspects> suspects =
      snapshot.active.empty() ? std::nullopt : find_suspects(snapshot);
  if (!suspects) return {};
  const Time now = snapshot.reports.now();
  const Time watch_at = suspects->known_at + (suspects->has_failed || suspects->may_have_crashed
                                                  ? timeouts::kExitAfterDisconnect
                                                  : timeouts::kWarnOfSuspicion);
  if (now < watch_at) return {Action::none, std::nullopt, watch_at};

  Cause cause = suspects->cause;
  RankSet survivors = snapshot.living.within(snapshot.joined).without(suspects->gone);
  if (suspects->has_restarted) {
    if (!is_starting_up(snapshot, cause.rank.value())) return {.needs_watching = true};
    survivors.remove(*cause.rank);
  }
  const RankSet rest = suspects->may_have_crashed
                           ? survivors.without(waiting_for(snapshot, suspects->gone))
                           : survivors;
  if (survivors.empty() || !rest.without(snapshot.in_library).empty())
    return {.needs_watching = true};

  const auto &waits = snapshot.library_waits;
  const bool may_be_computing = std::any_of(waits.begin(), waits.end(), [](const PendingWait &one) {
    return wire::stacks::may_be_computing(one.wait.name);
  });
  // An unknown exit code may have been 0, and one long call may be all that the others have left.
  const Duration patience = suspects->has_failed && !may_be_computing
                                ? timeouts::kSurvivorsWait
                                : timeouts::kSurvivorsWaitForLeaver;
  if (!rest.without(snapshot.stuck_in_library(patience)).empty())
    return {Action::none, std::nullopt, now + timeouts::kCheckSuspects, true};

  const std::string &call = call_of(snapshot, survivors.front());
  cause.text += "; " + (rest.empty() ? str_format("{} waiting in {}", ranks_were(survivors), call)
                                     : describe_waiting(survivors, patience, call));
  const bool may_work_alone = survivors.size() <= suspects->gone.size() && may_be_computing;
  return {may_work_alone ? Action::none : Action::verdict, cause};
}

}  // namespace muster::health
