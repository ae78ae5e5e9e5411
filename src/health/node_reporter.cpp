#include "health/node_reporter.hpp"

#include <csignal>
#include <utility>

#include "util/timeouts.hpp"

namespace muster::health {
namespace {

bool same_waits(const Reporter::Waits &a, const Reporter::Waits &b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const Wait &x, const Wait &y) {
    return x.id == y.id && x.instance == y.instance && x.waiting == y.waiting && x.needs == y.needs;
  });
}

}  // namespace

Reporter::Reporter(const Settings &settings, step::Transport &transport, size_t rank_count,
                   size_t node_count)
    : settings_(settings),
      transport_(transport),
      rank_count_(rank_count),
      is_only_node_(node_count == 1) {
  transport.on<ClockProbe>([this](NodeId, const ClockProbe &probe) {
    transport_.send(kHub, ClockProbe{probe.hub_time, stamp_of(transport_.now())});
  });
  transport.on_node_gone([this](NodeId node) {
    if (node == kHub && std::exchange(has_hub_, false)) touch();
  });
}

void Reporter::reached(std::optional<uint64_t> Milestones::*milestone) {
  if (!settings_.stats || report_.milestones.*milestone) return;
  report_.milestones.*milestone = (stamp_of(transport_.now()) - stamp_of(started_)) / 1000;
  has_changes_ = true;
  touch();
}

void Reporter::set_active(Rank rank, uint32_t program) {
  if (std::exchange(active_[rank], program) != program) touch();
}

void Reporter::joined(Rank rank) {
  if (report_.joined.contains(rank)) return;
  report_.joined.add(rank);
  has_changes_ = true;
  touch();
  if (report_.joined.size() == rank_count_) reached(&Milestones::joined);
}

void Reporter::add(const RankExit &exit) {
  report_.exits.push_back(exit);
  has_changes_ = true;
  touch();
}

void Reporter::add(const Departure &departure) {
  report_.departures.push_back(departure);
  has_changes_ = true;
  touch();
}

// Slurm suspends a job with SIGTSTP and resumes it with SIGCONT, which asks no rank to exit.
void Reporter::signalled(int signal) {
  Signals &signals = report_.signals;
  if (signal == SIGCONT) {
    signals = std::exchange(before_suspension_, std::nullopt).value_or(signals);
  } else {
    before_suspension_ =
        signal == SIGTSTP ? std::optional(before_suspension_.value_or(signals)) : std::nullopt;
    signals = {signals.mask | uint64_t{1} << (signal - 1), stamp_of(transport_.now())};
  }
  has_changes_ = true;
  touch();
}

void Reporter::report_now() {
  has_changes_ = true;
  tick();
}

void Reporter::add(const GroupLeave &leave) {
  report_.group_leaves.push_back(leave);
  has_changes_ = true;
  touch();
}

// The time since the last tick. Any time beyond the timer's planned delay is left out, because the
// process must have been stopped.
Duration Reporter::unsuspended_time() {
  const auto slept = std::chrono::ceil<Duration>(transport_.now() - slept_at_);
  return std::exchange(carried_over_, {}) + std::min(slept, std::exchange(planned_, {}));
}

void Reporter::tick_soon() {
  carried_over_ = unsuspended_time();
  sleep(timeouts::kReportAfter);
}

void Reporter::sleep(Duration delay) {
  slept_at_ = transport_.now();
  planned_ = delay;
  due_soon_ = delay <= timeouts::kReportAfter;
  timer_ = transport_.after(delay, [this] { tick(); });
}

// The next age of a wait at which the hub must act: `warn`, each doubling of `warn`, and `timeout`.
Duration Reporter::next_report_age(Duration age) const {
  Duration next = settings_.warn.value_or(Duration::max());
  while (next <= age) next *= 2;
  return settings_.timeout > age ? std::min(next, *settings_.timeout) : next;
}

void Reporter::update_active() {
  RankSet active;
  uint32_t oldest = 0;
  for (const auto &[rank, program] : active_) {
    if (program == 0) continue;
    oldest = active.empty() ? program : std::min(oldest, program);
    active.add(rank);
  }
  has_changes_ = has_changes_ || active != report_.active || oldest != report_.oldest_program;
  report_.active = std::move(active);
  report_.oldest_program = oldest;
}

void Reporter::tick() {
  const Duration elapsed = unsuspended_time();
  const auto earlier = std::exchange(ages_, {});
  Duration delay =
      std::min(timeouts::kLongestReporterSleep,
               settings_.timeout.value_or(Duration::max()) / 4 + timeouts::kReportAfter);
  Waits current;
  for (const auto &source : sources_) source(current);
  Waits lasting;
  for (Wait &wait : current) {
    const auto before = earlier.find({wait.id, wait.instance});
    if (before == earlier.end()) {
      ages_[{wait.id, wait.instance}] = {};
      delay = std::min(delay, timeouts::kReportAfter);
      continue;
    }
    const Duration age = ages_[{wait.id, wait.instance}] = before->second + elapsed;
    has_changes_ = has_changes_ || age >= next_report_age(before->second);
    delay = std::min(delay, next_report_age(age) - age);
    wait.age_ms = static_cast<uint64_t>(age.count());
    lasting.push_back(std::move(wait));
  }

  update_active();
  has_changes_ = has_changes_ || !same_waits(lasting, report_.waits);
  report_.waits = std::move(lasting);
  report_.sent_at = stamp_of(transport_.now());
  if (std::exchange(has_changes_, false)) transport_.send(kHub, report_);
  report_.exits.clear();
  report_.departures.clear();
  report_.group_leaves.clear();

  due_soon_ = false;
  timer_.reset();
  if (!ages_.empty()) sleep(delay);
  if (has_hub_) return;
  failure_timer_ =
      transport_.after({}, [this] { fail_waits_that_need_the_hub(Waits(report_.waits)); });
}

// The hub has the published keys, and the addresses that a group's first round may need. Later
// rounds use links that are open already.
void Reporter::fail_waits_that_need_the_hub(const Waits &waits) {
  for (const Wait &wait : waits) {
    const bool is_for_a_key = wait.kind == WaitKind::any_one && wait.members.empty();
    const bool is_first_round = wait.id.key.empty() && wait.id.round == 0 && !is_only_node_ &&
                                Duration(wait.age_ms) >= timeouts::kFirstRoundWithoutHub;
    if (is_for_a_key || is_first_round)
      transport_.deliver(kHub, WaitFailed{wait.id, step::hub_gone_error()});
  }
}

}  // namespace muster::health
