#include "health/hub_policy.hpp"

#include <utility>

namespace muster::core {
namespace {

// Long enough for the other nodes to report the same wait, so that one message can count them all,
// and for a first cause to catch up with its consequences.
constexpr Duration kReviewAfter{250};

// For what is suspicious, but may be harmless.
constexpr Duration kRemindAfter = std::chrono::seconds(5);

// Time for SIGTERM to reach the tasks, which should not learn of a verdict from a failed call
// first.
constexpr Duration kSignalMayTake = std::chrono::seconds(1);

constexpr View kAdviceForTaskFarms =
    "; by the site's default a step's tasks are one MPI world, so if these are meant to be "
    "independent, use srun --mpi=none";

Cause casualty_among(const Picture &picture, const RankSet &suspects) {
  Cause cause = blame(picture, suspects);
  if (picture.engaged.empty()) return cause;
  cause.text += sprint("; {} still running", ranks_were(picture.engaged));
  return cause;
}

Cause why_hopeless(const Picture &picture, const Stall &stall, const RankSet &suspects) {
  Cause cause = blame(picture, suspects);
  cause.text = sprint("{} cannot complete: {}; {} waiting", stall.wait.name, cause.text,
                      ranks_were(stall.wait.waiting));
  return cause;
}

RankSet violent_among(const Picture &picture, const RankSet &ended) {
  RankSet violent;
  for (const Rank rank : ended.list()) {
    if (is_violent(picture.ledger.fates().at(rank))) violent.add(rank);
  }
  return violent;
}

}  // namespace

Judge::Judge(const Settings &settings, Outside &outside, Launcher &launcher, const Ledger &ledger,
             RollCall &roll_call, std::function<Picture()> look)
    : settings_(settings),
      outside_(outside),
      launcher_(launcher),
      ledger_(ledger),
      roll_call_(roll_call),
      look_(std::move(look)),
      warnings_(settings, launcher) {}

void Judge::review_soon() {
  if (review_) return;
  if (ended_) {
    review_ = outside_.after(kReviewAfter, [this] { fail_hopeless_waits(); });
  } else if (ledger_.is_troubled()) {
    review_ = outside_.after(kReviewAfter, [this] { review(); });
  } else {
    warnings_.forget();
    standstill_.reset();
  }
}

void Judge::aborted(const wire::step::Abort &abort, View host) {
  aborters_.add(abort.rank);
  // An exit code has eight bits, and a failure must not read as success.
  const int low_bits = abort.exit_code & 0xff;
  plead({sprint("rank {} on {} aborted with code {}{}{}", abort.rank, host, abort.exit_code,
                abort.message.empty() ? "" : ": ", abort.message),
         low_bits == 0 && abort.exit_code != 0 ? 1 : low_bits},
        false);
}

// This too may be an effect, should a client's death bring libpmix down.
void Judge::agent_failed(View why, View host) {
  plead({sprint("the agent on {} failed: {}", host, why)}, true);
}

// The step will end, for this cause unless the review finds an earlier one.
void Judge::plead(Cause cause, bool is_an_agents) {
  if (abort_ || ended_) return;
  abort_ = {std::move(cause), ledger_.fates().size(), is_an_agents};
  review_ = outside_.after(kReviewAfter, [this] { review(); });
}

void Judge::review() {
  review_.reset();
  const Picture picture = look_();
  if (rule(picture)) return;
  mention_silent_nodes(picture);
  set_reminders(picture);
  const bool is_due =
      warnings_.are_due(picture) ||
      std::any_of(picture.stalls.begin(), picture.stalls.end(),
                  [&](const Stall &stall) { return !finished_peers(picture, stall).empty(); });
  if (notice_standstill(picture) || (is_due && !deliberating_)) call_the_roll();
}

// Answers can confirm only a standstill that was there before they were asked for.
void Judge::call_the_roll() {
  deliberating_ = true;
  const std::string suspected = standstill_ ? standstill_->description : "";
  roll_call_.take([this, suspected] { deliberate(suspected); });
}

void Judge::deliberate(const std::string &suspected_standstill) {
  deliberating_ = false;
  if (abort_) return;
  const Picture picture = look_();
  if (rule(picture)) return;
  if (picture.waiting.without(picture.answered).empty() && doom(picture, finished_peers)) return;
  // The review of a late answer will call the roll again.
  if (!picture.living.without(picture.answered).empty()) standstill_.reset();
  if (standstill_ && standstill_->description == suspected_standstill && picture.is_standstill() &&
      describe_deadlock(picture) == suspected_standstill) {
    if (doom(picture, last_hopes)) return;
    const bool is_sure = standstill_->has_lasted || picture.living.without(picture.blocked).empty();
    if (is_sure && !std::exchange(standstill_->told, true)) launcher_.say(standstill_->description);
  }
  if (const auto words = warnings_.timeout(picture)) return end(1, *words);
  warnings_.give(picture);
}

// True if there is nothing more to be said of this picture.
bool Judge::rule(const Picture &picture) {
  if (abort_ && !ended_) rule_on_abort(picture);
  return ended_ || doom(picture, deserters) || rule_on_casualties(picture);
}

// An MPI that loses a peer aborts, and that can get here before the news of the peer.
void Judge::rule_on_abort(const Picture &picture) {
  RankSet casualties = picture.failed.within(picture.unfinalized).without(aborters_);
  if (abort_->is_an_agents) casualties = casualties.without(picture.lost);
  RankSet suspects = violent_among(picture, casualties);
  for (const Rank rank : casualties.list()) {
    if (ledger_.fates().at(rank).order < abort_->order) suspects.add(rank);
  }
  const bool stands = suspects.empty() || has_given_verdict_;
  const Cause cause = stands ? abort_->cause : casualty_among(picture, suspects);
  end(cause.exit_code, cause.text);
}

// The others may be waiting for such a rank inside MPI or NCCL, where no one can see.
bool Judge::rule_on_casualties(const Picture &picture) {
  const RankSet casualties = picture.failed.within(picture.unfinalized);
  if (casualties.empty() || picture.engaged.empty()) return false;
  const Cause cause = casualty_among(picture, casualties);
  give_verdict(cause.exit_code, cause.text);
  return ended_;
}

bool Judge::doom(const Picture &picture, RankSet (*culprits)(const Picture &, const Stall &)) {
  bool any = false;
  for (const Stall &stall : picture.stalls) {
    const RankSet suspects = culprits(picture, stall);
    if (suspects.empty()) continue;
    const Cause cause = why_hopeless(picture, stall, suspects);
    const bool may_be_a_farm = launcher_.is_site_default() && !cause.has_joined;
    give_verdict(cause.exit_code,
                 sprint("{}{}", cause.text, may_be_a_farm ? kAdviceForTaskFarms : ""));
    if (ended_) return true;
    // Their reports that the wait is over bring on the next review.
    fail_wait(stall, cause);
    standstill_.reset();
    any = true;
  }
  return any;
}

void Judge::fail_wait(const Stall &stall, const Cause &cause) {
  outside_.multicast(stall.nodes, wire::step::Doomed{stall.wait.id, {MUSTER_ERR_LOST, cause.text}});
}

// A rank whose SIGTERM handler only sets a flag would otherwise wait until SIGKILL, and never save.
void Judge::fail_hopeless_waits() {
  review_.reset();
  const Picture picture = look_();
  for (const Stall &stall : picture.stalls) {
    RankSet gone = deserters(picture, stall);
    gone.add(finished_peers(picture, stall));
    if (!gone.empty()) fail_wait(stall, why_hopeless(picture, stall, gone));
  }
}

void Judge::give_verdict(int exit_code, const std::string &verdict) {
  if (settings_.on_failure == Settings::OnFailure::end) return end(exit_code, verdict);
  if (!std::exchange(has_given_verdict_, true)) launcher_.say(verdict);
}

// True if there is one that was not there before.
bool Judge::notice_standstill(const Picture &picture) {
  if (!picture.is_standstill()) {
    standstill_.reset();
    return false;
  }
  std::string description = describe_deadlock(picture);
  if (standstill_ && standstill_->description == description) return false;
  standstill_ = Standstill{std::move(description)};
  standstill_->second_look = outside_.after(kRemindAfter, [this] {
    standstill_->has_lasted = true;
    if (!standstill_->told) call_the_roll();
  });
  return true;
}

// No rank needs such a node just now, but srun will wait for it until Slurm gives it up.
void Judge::mention_silent_nodes(const Picture &picture) {
  if (has_given_verdict_ || has_mentioned_silence_) return;
  for (const Rank rank : picture.lost.list()) {
    if (ledger_.fates().at(rank).loss != Ledger::Loss::node_silent) continue;
    has_mentioned_silence_ = true;
    return launcher_.say(blame(picture, RankSet::of({&rank, 1})).text);
  }
}

// Each is set once, and so speaks once at most.
void Judge::set_reminders(const Picture &picture) {
  if (!settings_.warn) return;
  if (!quitters_reminder_ && !picture.unfinalized.empty() && !picture.engaged.empty()) {
    quitters_reminder_ = outside_.after(kRemindAfter, [this] { remind_of_quitters(); });
  }
  if (!absent_nodes_reminder_ && !picture.stalls.empty() && !picture.registry.complete()) {
    absent_nodes_reminder_ = outside_.after(kRemindAfter, [this] { remind_of_absent_nodes(); });
  }
}

// Programs that never finalize exist, and work. So a clean exit is named, but ends nothing.
void Judge::remind_of_quitters() {
  const Picture picture = look_();
  if (ended_ || has_given_verdict_ || picture.engaged.empty()) return;
  launcher_.say(casualty_among(picture, picture.unfinalized).text + ", and may be waiting for it");
}

// Slurm tells a plugin neither when a node's tasks start nor when they end.
void Judge::remind_of_absent_nodes() {
  const Picture picture = look_();
  if (ended_ || picture.stalls.empty() || picture.registry.complete()) return;
  const wire::status::Ranks absent = picture.status().ranks.back();
  launcher_.say(
      sprint("no agent has joined from {} ({} {}); either the tasks there have yet to start, or "
             "plugstack.conf there lacks muster's line",
             absent.host.empty() ? "some nodes" : absent.host,
             absent.ranks.size() == 1 ? "rank" : "ranks", absent.ranks.text(8)));
}

void Judge::adjourn() {
  if (ended_ || !review_) return;
  const Picture picture = look_();
  if (abort_) return rule_on_abort(picture);
  // A crash that took the others with it before it could be reviewed. Lost agents do not count:
  // that is how any step looks when Slurm kills it.
  const RankSet crashed = violent_among(picture, picture.unfinalized.without(picture.lost));
  if (crashed.empty() || picture.failed.without(crashed).without(picture.lost).empty()) return;
  const Cause cause = blame(picture, crashed);
  give_verdict(cause.exit_code, cause.text);
}

void Judge::end(int exit_code, const std::string &why) {
  if (std::exchange(ended_, true)) return;
  launcher_.say(why);
  launcher_.end_step(exit_code);
  review_ = outside_.after(kSignalMayTake, [this] { fail_hopeless_waits(); });
}

}  // namespace muster::core
