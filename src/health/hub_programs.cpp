#include "health/hub_programs.hpp"

#include <sys/wait.h>

#include "health/hub_warnings.hpp"
#include "util/timeouts.hpp"

namespace muster::health {
namespace {

using Action = Judgement::Action;

RankSet either(RankSet some, const RankSet &more) {
  some.add(more);
  return some;
}

template <class Predicate>
RankSet departed_where(const Snapshot &snapshot, const RankSet &ranks, Predicate holds) {
  RankSet found;
  for (const Rank rank : ranks.list()) {
    if (holds(snapshot.reports.departures().at(rank))) found.add(rank);
  }
  return found;
}

Cause with_survivors(Cause cause, const RankSet &survivors) {
  if (!survivors.empty()) cause.text += str_format("; {} still running", ranks_were(survivors));
  return cause;
}

// The ranks that left shortly before the first failure, and so may have caused it.
RankSet left_just_before(const Snapshot &snapshot, const RankSet &failures) {
  Time first = Time::max();
  for (const Rank rank : failures.list()) first = std::min(first, moment_of(snapshot, rank).time);
  const RankSet departed = either(snapshot.leaving, snapshot.left).without(failures);
  return departed_where(snapshot, departed, [&](const auto &departure) {
    const auto lead = first - moment_of(snapshot, departure.rank).time;
    return lead >= lead.zero() &&
           lead < (departure.can_finalize() ? timeouts::kLongestFollowingInMpi
                                            : timeouts::kLongestFollowing);
  });
}

// When a script ends the program on every rank and starts another, only some of the exit codes may
// be known. The other ranks are then no survivors.
RankSet restarted_together(const Snapshot &snapshot) {
  Time first = Time::max();
  for (const Rank rank : snapshot.broken.list())
    first = std::min(first, snapshot.reports.departures().at(rank).known_at);
  RankSet restarted;
  for (const auto &[rank, earlier] : snapshot.reports.restarts()) {
    if (earlier.known_at >= first - timeouts::kCollectWhileTaskRuns) restarted.add(rank);
  }
  return restarted;
}

// When the evidence about these failures will be complete.
Time complete_at(const Snapshot &snapshot, const RankSet &early) {
  Time first = Time::max();
  for (const Rank rank : snapshot.broken.list()) {
    const Duration delay =
        snapshot.ended.contains(rank) ? timeouts::kCollectReports : timeouts::kCollectWhileTaskRuns;
    first = std::min(first, snapshot.reports.departures().at(rank).known_at + delay);
  }
  for (const auto &[rank, abort] : snapshot.reports.aborts()) {
    first = std::min(first, abort.known_at + timeouts::kCollectReports);
  }
  // A rank that is still running may be about to print its traceback, and to fail.
  const bool awaits_a_status = !early.within(snapshot.leaving).within(snapshot.living).empty();
  return awaits_a_status ? first + timeouts::kAwaitLeavingRank : first;
}

// For a world in which no program has failed. One that has spawned must outlive its children or
// finalize, and one that MPI has spawned must initialize.
Judgement judge_for_relatives(const Snapshot &snapshot, bool is_over) {
  const RankSet absent = snapshot.ended.without(snapshot.joined).without(snapshot.lost);
  if (snapshot.reports.relatives.must_join && !absent.empty())
    return {Action::verdict, root_cause(snapshot, absent)};
  const RankSet leavers = either(snapshot.left, snapshot.leaving);
  if (is_over || leavers.empty() || !snapshot.active.empty() ||
      snapshot.reports.relatives.must_join)
    return {};
  const Cause cause = root_cause(snapshot, leavers, leavers);
  const Time due =
      snapshot.reports.departures().at(cause.rank.value()).known_at + timeouts::kWarnOfSuspicion;
  return snapshot.reports.now() < due ? Judgement{Action::none, std::nullopt, due}
                                      : Judgement{Action::verdict, cause};
}

}  // namespace

Judgement judge_programs(const Snapshot &snapshot, bool is_over) {
  const RankSet failures = either(snapshot.broken, snapshot.aborted);
  if (failures.empty())
    return snapshot.reports.relatives.has_any ? judge_for_relatives(snapshot, is_over)
                                              : Judgement();
  const RankSet early = left_just_before(snapshot, failures);
  if (const Time due = complete_at(snapshot, early); !is_over && snapshot.reports.now() < due) {
    return {Action::wait, std::nullopt, due};
  }

  // If most ranks have left, the program is ending, and one that remains has failed by itself. If
  // half have, and all the others failed, either half may be at fault.
  const RankSet leavers = either(snapshot.left, early).without(failures);
  const RankSet survivors =
      snapshot.active.without(failures).without(leavers).without(restarted_together(snapshot));
  const RankSet others = either(either(failures, survivors), snapshot.leaving).without(leavers);
  const bool is_ending = leavers.size() >= others.size();
  const bool is_undecided = leavers.size() == others.size() && survivors.empty() && !early.empty();
  const RankSet blamed = is_ending ? RankSet() : early;
  Cause cause = root_cause(snapshot, either(failures, blamed), blamed);
  if (is_undecided) cause.text += str_format("; {} had left earlier", named(early));
  if (!snapshot.aborted.empty()) {
    return {Action::abort, snapshot.aborted.contains(cause.rank.value())
                               ? cause
                               : with_survivors(cause, survivors)};
  }

  const auto broken_where = [&](auto holds) {
    return departed_where(snapshot, snapshot.broken, holds);
  };
  const Snapshot::Excuse excuse = snapshot.excuse();
  const RankSet killed =
      broken_where([](const auto &one) { return WIFSIGNALED(one.status.value_or(0)); });
  const RankSet obeyed = departed_where(
      snapshot, killed, [&](const auto &one) { return excuse.signals.has(WTERMSIG(*one.status)); });
  const bool is_excused = excuse.until && killed == obeyed;
  const bool is_news = broken_where([](const auto &one) { return one.is_told; }).empty();
  const bool is_framework =
      broken_where([](const auto &one) { return one.can_finalize(); }).empty();

  if (snapshot.reports.relatives.has_any && (!is_excused || survivors.empty()) &&
      snapshot.lost.empty()) {
    return {Action::verdict, with_survivors(cause, survivors)};
  }
  if (survivors.empty() || (is_ending && is_framework)) {
    const bool was_cut_short =
        std::any_of(snapshot.reports.exits().begin(), snapshot.reports.exits().end(),
                    [](const auto &exit) { return exit.second.was_active; });
    const bool has_followers = failures.size() + blamed.size() > 1 || is_undecided || was_cut_short;
    // When Slurm kills a step, an agent can see a program die, but is itself gone before the task's
    // exit.
    const bool is_a_failure =
        snapshot.lost.empty() ||
        !snapshot.broken.within(snapshot.ended).without(snapshot.lost).empty();
    const bool tells = is_news && has_followers && is_a_failure && !is_excused;
    if (!is_news && snapshot.broken.within(snapshot.living).empty()) return {};
    return {Action::dismiss, tells ? std::optional(cause) : std::nullopt};
  }
  if (!is_excused) {
    const bool is_pmi =
        broken_where([](const auto &one) { return one.library != Library::pmi; }).empty();
    return {is_pmi ? Action::look : Action::verdict, with_survivors(cause, survivors)};
  }
  if (survivors.without(snapshot.stuck_in_library(timeouts::kSurvivorsWait)).empty()) {
    Cause stuck = cause;
    stuck.text += str_format("; {} waiting, and none was saving its state", ranks_were(survivors));
    return {Action::verdict, stuck};
  }
  const bool all_wait = survivors.without(snapshot.in_library).empty();
  const Time review_at =
      all_wait ? snapshot.reports.now() + timeouts::kCheckSuspects : *excuse.until;
  if (!is_news || obeyed == snapshot.broken) return {Action::none, std::nullopt, review_at, true};
  Cause excused = with_survivors(cause, survivors);
  excused.text +=
      str_format(", and may go on for {} minutes after the step's signal",
                 std::chrono::floor<std::chrono::minutes>(timeouts::kSignalExcuse).count());
  return {Action::excuse, excused, review_at, true};
}

// Some working MPI programs never finalize, and in PyTorch rank 0 often goes on alone.
Judgement judge_early_leavers(const Snapshot &snapshot, Duration warn) {
  const RankSet leavers = either(snapshot.left, snapshot.leaving).without(snapshot.active);
  if (leavers.empty() || snapshot.active.empty()) return {};
  const Rank rank = root_cause(snapshot, leavers, leavers).rank.value();
  const ReportStore::DepartureRecord &first = snapshot.reports.departures().at(rank);
  if (!first.can_finalize() && leavers.size() >= snapshot.active.size()) return {};
  const Time due = first.known_at + (first.can_finalize() ? timeouts::kWarnOfSuspicion : warn);
  if (snapshot.reports.now() < due) return {Action::wait, std::nullopt, due};
  Cause cause = with_survivors(root_cause(snapshot, leavers, leavers), snapshot.active);
  // Open MPI's MPI_Finalize needs every rank, and stock Slurm's pmix plugin ends such a step too.
  const bool is_fatal = first.library == Library::pmix && first.state == RankState::left &&
                        leavers.size() < snapshot.active.size() && !snapshot.excuse().until;
  if (is_fatal) return {Action::verdict, cause};
  cause.text += ", and may be waiting for it";
  return {Action::none, cause};
}

}  // namespace muster::health
