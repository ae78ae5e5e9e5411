#include "health/node_reporter.hpp"

#include <utility>

#include "util/timeouts.hpp"

namespace muster::health {
namespace {

bool same_waits(const Reporter::Waits &a, const Reporter::Waits &b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const Wait &x, const Wait &y) {
    return x.id == y.id && x.waiting == y.waiting && x.needs == y.needs;
  });
}

}  // namespace

Reporter::Reporter(const Settings &settings, step::Transport &transport, size_t rank_count)
    : settings_(settings), transport_(transport), rank_count_(rank_count) {}

void Reporter::reached(std::optional<uint64_t> Milestones::*milestone) {
  if (!settings_.stats || report_.milestones.*milestone) return;
  report_.milestones.*milestone = (stamp_of(transport_.now()) - stamp_of(started_)) / 1000;
  has_changes_ = true;
  touch();
}

void Reporter::set_active(Rank rank, bool active) {
  if (active_.contains(rank) == active) return;
  active ? active_.add(rank) : active_.remove(rank);
  touch();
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
    const auto before = earlier.find(wait.id);
    if (before == earlier.end()) {
      ages_[wait.id] = {};
      delay = std::min(delay, timeouts::kReportAfter);
      continue;
    }
    const Duration age = ages_[wait.id] = before->second + elapsed;
    has_changes_ = has_changes_ || age >= next_report_age(before->second);
    delay = std::min(delay, next_report_age(age) - age);
    wait.age_ms = static_cast<uint64_t>(age.count());
    lasting.push_back(std::move(wait));
  }

  has_changes_ = has_changes_ || !same_waits(lasting, report_.waits) || active_ != report_.active;
  report_.active = active_;
  report_.waits = std::move(lasting);
  if (std::exchange(has_changes_, false)) transport_.send(kHub, report_);
  report_.exits.clear();
  report_.group_leaves.clear();

  due_soon_ = false;
  timer_.reset();
  if (!ages_.empty()) sleep(delay);
}

}  // namespace muster::health
