#include "health/hub_policy.hpp"

#include <utility>

#include "util/timeouts.hpp"

namespace muster::health {
namespace {

constexpr View kAdviceForTaskFarms =
    "; by the site's default a step's tasks are one MPI world, so if these are meant to be "
    "independent, use srun --mpi=none";

Cause cause_among(const Snapshot &snapshot, const RankSet &suspects) {
  Cause cause = root_cause(snapshot, suspects);
  if (snapshot.active.empty()) return cause;
  cause.text += str_format("; {} still running", ranks_were(snapshot.active));
  return cause;
}

Cause cause_of_failed_wait(const Snapshot &snapshot, const PendingWait &pending,
                           const RankSet &suspects) {
  Cause cause = root_cause(snapshot, suspects);
  cause.text = str_format("{} cannot complete: {}; {} waiting", pending.wait.name, cause.text,
                          ranks_were(pending.wait.waiting));
  return cause;
}

RankSet crashed_among(const Snapshot &snapshot, const RankSet &ended) {
  RankSet crashed;
  for (const Rank rank : ended.list()) {
    if (has_crashed(snapshot.reports.exits().at(rank))) crashed.add(rank);
  }
  return crashed;
}

}  // namespace

FailurePolicy::FailurePolicy(const Settings &settings, step::Transport &transport,
                             step::Launcher &launcher, const ReportStore &reports, Poll &poll,
                             std::function<Snapshot()> take_snapshot)
    : settings_(settings),
      transport_(transport),
      launcher_(launcher),
      reports_(reports),
      poll_(poll),
      take_snapshot_(std::move(take_snapshot)),
      warnings_(settings, launcher) {}

void FailurePolicy::check_soon() {
  if (check_timer_) return;
  if (ended_) {
    check_timer_ =
        transport_.after(timeouts::kCollectReports, [this] { fail_waits_on_exited_ranks(); });
  } else if (reports_.has_waits_or_failures()) {
    check_timer_ = transport_.after(timeouts::kCollectReports, [this] { check(); });
  } else {
    warnings_.forget();
    deadlock_.reset();
  }
}

void FailurePolicy::aborted(const health::RankAbort &abort, View host) {
  aborters_.add(abort.rank);
  // An exit code has eight bits, and a failure must not read as success.
  const int low_bits = abort.exit_code & 0xff;
  record_abort({str_format("rank {} on {} aborted with code {}{}{}", abort.rank, host,
                           abort.exit_code, abort.message.empty() ? "" : ": ", abort.message),
                low_bits == 0 && abort.exit_code != 0 ? 1 : low_bits},
               false);
}

// Handled like an abort, because it too may be a secondary failure, as when a rank has used up the
// node's memory.
void FailurePolicy::agent_failed(View why, View host) {
  record_abort({str_format("the agent on {} failed: {}", host, why)}, true);
}

// The step will end. The verdict names `cause`, unless check() finds an earlier failure.
void FailurePolicy::record_abort(Cause cause, bool is_agent_failure) {
  if (abort_ || ended_) return;
  abort_ = {std::move(cause), reports_.exits().size(), is_agent_failure};
  check_timer_ = transport_.after(timeouts::kCollectReports, [this] { check(); });
}

void FailurePolicy::check() {
  check_timer_.reset();
  const Snapshot snapshot = take_snapshot_();
  if (apply(snapshot)) return;
  report_silent_nodes(snapshot);
  schedule_warnings(snapshot);
  const bool is_due =
      warnings_.are_due(snapshot) ||
      std::any_of(snapshot.waits.begin(), snapshot.waits.end(), [&](const PendingWait &pending) {
        return !exited_peers(snapshot, pending).empty();
      });
  if (detect_deadlock(snapshot) || (is_due && !is_polling_)) start_poll();
}

// A poll can confirm only a deadlock that was already suspected when the poll began.
void FailurePolicy::start_poll() {
  is_polling_ = true;
  const std::string suspected = deadlock_ ? deadlock_->description : "";
  poll_.take([this, suspected] { check_after_poll(suspected); });
}

void FailurePolicy::check_after_poll(const std::string &suspected_deadlock) {
  is_polling_ = false;
  if (abort_) return;
  const Snapshot snapshot = take_snapshot_();
  if (apply(snapshot)) return;
  if (snapshot.waiting.without(snapshot.answered).empty() &&
      give_verdict_on_waits(snapshot, exited_peers))
    return;
  // If a node has not replied, forget the deadlock. Its late reply causes a check, which detects
  // the deadlock again and starts a new poll.
  if (!snapshot.living.without(snapshot.answered).empty()) deadlock_.reset();
  if (deadlock_ && deadlock_->description == suspected_deadlock && snapshot.is_deadlock() &&
      describe_deadlock(snapshot) == suspected_deadlock) {
    if (give_verdict_on_waits(snapshot, exited_publishers)) return;
    const bool is_sure = deadlock_->has_lasted || snapshot.living.without(snapshot.blocked).empty();
    if (is_sure && !std::exchange(deadlock_->is_reported, true))
      launcher_.print_message(deadlock_->description);
  }
  if (const auto message = warnings_.timeout(snapshot)) return end(1, *message);
  warnings_.give(snapshot);
}

// Gives any verdict that needs no poll. Returns true if the snapshot needs no further checks.
bool FailurePolicy::apply(const Snapshot &snapshot) {
  if (abort_ && !ended_) apply_abort(snapshot);
  return ended_ || give_verdict_on_waits(snapshot, exited_members) || apply_unfinalized(snapshot);
}

// An MPI library aborts when it loses a peer, and the abort can reach the hub before the peer's
// exit.
void FailurePolicy::apply_abort(const Snapshot &snapshot) {
  RankSet failed_unfinalized = snapshot.failed.within(snapshot.unfinalized).without(aborters_);
  if (abort_->is_agent_failure) failed_unfinalized = failed_unfinalized.without(snapshot.lost);
  RankSet suspects = crashed_among(snapshot, failed_unfinalized);
  for (const Rank rank : failed_unfinalized.list()) {
    if (reports_.exits().at(rank).order < abort_->order) suspects.add(rank);
  }
  const bool blames_abort = suspects.empty() || has_given_verdict_;
  const Cause cause = blames_abort ? abort_->cause : cause_among(snapshot, suspects);
  end(cause.exit_code, cause.text);
}

// Gives a verdict on a rank that failed before finalizing. Other ranks may be waiting for it inside
// MPI or NCCL, where muster cannot see the wait.
bool FailurePolicy::apply_unfinalized(const Snapshot &snapshot) {
  const RankSet failed_unfinalized = snapshot.failed.within(snapshot.unfinalized);
  if (failed_unfinalized.empty() || snapshot.active.empty()) return false;
  const Cause cause = cause_among(snapshot, failed_unfinalized);
  give_verdict(cause.exit_code, cause.text);
  return ended_;
}

bool FailurePolicy::give_verdict_on_waits(const Snapshot &snapshot,
                                          RankSet (*culprits)(const Snapshot &,
                                                              const PendingWait &)) {
  bool any = false;
  for (const PendingWait &pending : snapshot.waits) {
    const RankSet suspects = culprits(snapshot, pending);
    if (suspects.empty()) continue;
    const Cause cause = cause_of_failed_wait(snapshot, pending, suspects);
    const bool may_be_a_farm = launcher_.is_site_default() && !cause.has_joined;
    give_verdict(cause.exit_code,
                 str_format("{}{}", cause.text, may_be_a_farm ? kAdviceForTaskFarms : ""));
    if (ended_) return true;
    // The nodes will report that the wait is over, which causes the next check.
    fail_wait(pending, cause);
    deadlock_.reset();
    any = true;
  }
  return any;
}

void FailurePolicy::fail_wait(const PendingWait &pending, const Cause &cause) {
  transport_.multicast(pending.nodes, WaitFailed{pending.wait.id, {MUSTER_ERR_LOST, cause.text}});
}

// Runs while the step is being terminated. Without it, a rank whose SIGTERM handler only sets a
// flag would stay blocked until SIGKILL, and never save its state.
void FailurePolicy::fail_waits_on_exited_ranks() {
  check_timer_.reset();
  const Snapshot snapshot = take_snapshot_();
  for (const PendingWait &pending : snapshot.waits) {
    RankSet gone = exited_members(snapshot, pending);
    gone.add(exited_peers(snapshot, pending));
    if (!gone.empty()) fail_wait(pending, cause_of_failed_wait(snapshot, pending, gone));
  }
}

void FailurePolicy::give_verdict(int exit_code, const std::string &verdict) {
  if (settings_.on_failure == Settings::OnFailure::end) return end(exit_code, verdict);
  if (!std::exchange(has_given_verdict_, true)) launcher_.print_message(verdict);
}

// Returns true if the snapshot shows a deadlock that the previous check did not see.
bool FailurePolicy::detect_deadlock(const Snapshot &snapshot) {
  if (!snapshot.is_deadlock()) {
    deadlock_.reset();
    return false;
  }
  std::string description = describe_deadlock(snapshot);
  if (deadlock_ && deadlock_->description == description) return false;
  deadlock_ = Deadlock{std::move(description)};
  deadlock_->recheck_timer = transport_.after(timeouts::kWarnOfSuspicion, [this] {
    deadlock_->has_lasted = true;
    if (!deadlock_->is_reported) start_poll();
  });
  return true;
}

// No rank is waiting for the silent node, but srun will wait until Slurm gives the node up.
void FailurePolicy::report_silent_nodes(const Snapshot &snapshot) {
  if (has_given_verdict_ || has_reported_silent_node_) return;
  for (const Rank rank : snapshot.lost.list()) {
    if (reports_.exits().at(rank).loss != ReportStore::Loss::node_silent) continue;
    has_reported_silent_node_ = true;
    return launcher_.print_message(root_cause(snapshot, RankSet::of({&rank, 1})).text);
  }
}

// Each timer is started only once, so each warning is printed at most once.
void FailurePolicy::schedule_warnings(const Snapshot &snapshot) {
  if (!settings_.warn) return;
  if (!unfinalized_timer_ && !snapshot.unfinalized.empty() && !snapshot.active.empty()) {
    unfinalized_timer_ =
        transport_.after(timeouts::kWarnOfSuspicion, [this] { warn_of_unfinalized(); });
  }
  if (!absent_nodes_timer_ && !snapshot.waits.empty() && !snapshot.nodes.complete()) {
    absent_nodes_timer_ =
        transport_.after(timeouts::kWarnOfSuspicion, [this] { warn_of_absent_nodes(); });
  }
}

// Some working programs never finalize. So exit code 0 without finalizing gets only a warning.
void FailurePolicy::warn_of_unfinalized() {
  const Snapshot snapshot = take_snapshot_();
  if (ended_ || has_given_verdict_ || snapshot.active.empty()) return;
  launcher_.print_message(cause_among(snapshot, snapshot.unfinalized).text +
                          ", and may be waiting for it");
}

// Only a warning: Slurm does not tell srun's plugin when a node's tasks start or end, so the node
// may just be late.
void FailurePolicy::warn_of_absent_nodes() {
  const Snapshot snapshot = take_snapshot_();
  if (ended_ || snapshot.waits.empty() || snapshot.nodes.complete()) return;
  const wire::status::Ranks absent = snapshot.status().ranks.back();
  launcher_.print_message(str_format(
      "no agent has joined from {} ({} {}); either the tasks there have yet to start, or "
      "plugstack.conf there lacks muster's line",
      absent.host.empty() ? "some nodes" : absent.host, absent.ranks.size() == 1 ? "rank" : "ranks",
      absent.ranks.text(8)));
}

void FailurePolicy::finish_step() {
  if (ended_ || !check_timer_) return;
  const Snapshot snapshot = take_snapshot_();
  if (abort_) return apply_abort(snapshot);
  // Look for a crash that made the other ranks fail before check() could run. Lost agents do not
  // count, because any step that Slurm kills loses its agents.
  const RankSet crashed = crashed_among(snapshot, snapshot.unfinalized.without(snapshot.lost));
  if (crashed.empty() || snapshot.failed.without(crashed).without(snapshot.lost).empty()) return;
  const Cause cause = root_cause(snapshot, crashed);
  give_verdict(cause.exit_code, cause.text);
}

void FailurePolicy::end(int exit_code, const std::string &why) {
  if (std::exchange(ended_, true)) return;
  launcher_.print_message(why);
  launcher_.end_step(exit_code);
  check_timer_ =
      transport_.after(timeouts::kTermThroughSlurm, [this] { fail_waits_on_exited_ranks(); });
}

}  // namespace muster::health
