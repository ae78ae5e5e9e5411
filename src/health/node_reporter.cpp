#include "health/node_reporter.hpp"

#include <utility>

namespace muster::core {
namespace {

using wire::step::Milestones;
using wire::step::Wait;

constexpr Duration kTick{100};
// At most this much of a suspension counts towards a wait's age.
constexpr Duration kLongestSleep = std::chrono::seconds(10);

bool same_waits(const Reporter::Waits &a, const Reporter::Waits &b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const Wait &x, const Wait &y) {
    return x.id == y.id && x.waiting == y.waiting && x.needs == y.needs;
  });
}

}  // namespace

Reporter::Reporter(const Settings &settings, Outside &outside, size_t rank_count,
                   std::function<Waits()> current_waits)
    : settings_(settings),
      outside_(outside),
      rank_count_(rank_count),
      current_waits_(std::move(current_waits)) {}

void Reporter::reached(std::optional<uint64_t> Milestones::*milestone) {
  if (!settings_.stats || report_.milestones.*milestone) return;
  report_.milestones.*milestone = (stamp_of(outside_.now()) - stamp_of(started_)) / 1000;
  has_news_ = true;
  touch();
}

void Reporter::set_engaged(Rank rank, bool engaged) {
  if (engaged_.contains(rank) == engaged) return;
  engaged ? engaged_.add(rank) : engaged_.remove(rank);
  touch();
}

void Reporter::joined(Rank rank) {
  if (report_.joined.contains(rank)) return;
  report_.joined.add(rank);
  has_news_ = true;
  touch();
  if (report_.joined.size() == rank_count_) reached(&Milestones::joined);
}

void Reporter::add(const wire::step::Exit &exit) {
  report_.exits.push_back(exit);
  has_news_ = true;
  touch();
}

void Reporter::report_now() {
  has_news_ = true;
  tick();
}

void Reporter::add(const wire::step::Departure &departure) {
  report_.departures.push_back(departure);
  has_news_ = true;
  touch();
}

// Any longer than was planned, and the process was stopped.
Duration Reporter::time_awake() {
  const auto slept = std::chrono::ceil<Duration>(outside_.now() - slept_at_);
  return std::exchange(credit_, {}) + std::min(slept, std::exchange(planned_, {}));
}

void Reporter::hurry() {
  credit_ = time_awake();
  sleep(kTick);
}

void Reporter::sleep(Duration delay) {
  slept_at_ = outside_.now();
  planned_ = delay;
  due_soon_ = delay <= kTick;
  alarm_ = outside_.after(delay, [this] { tick(); });
}

// The next age at which the hub has something to do: `warn`, each doubling of it, and `timeout`.
Duration Reporter::next_milestone(Duration age) const {
  Duration next = settings_.warn.value_or(Duration::max());
  while (next <= age) next *= 2;
  return settings_.timeout > age ? std::min(next, *settings_.timeout) : next;
}

void Reporter::tick() {
  const Duration awake = time_awake();
  const auto earlier = std::exchange(ages_, {});
  Duration delay = std::min(kLongestSleep, settings_.timeout.value_or(Duration::max()) / 4 + kTick);
  Waits lasting;
  for (Wait &wait : current_waits_()) {
    const auto before = earlier.find(wait.id);
    if (before == earlier.end()) {
      ages_[wait.id] = {};
      delay = std::min(delay, kTick);
      continue;
    }
    const Duration age = ages_[wait.id] = before->second + awake;
    has_news_ = has_news_ || age >= next_milestone(before->second);
    delay = std::min(delay, next_milestone(age) - age);
    wait.age_ms = static_cast<uint64_t>(age.count());
    lasting.push_back(std::move(wait));
  }

  has_news_ = has_news_ || !same_waits(lasting, report_.waits) || engaged_ != report_.engaged;
  report_.engaged = engaged_;
  report_.waits = std::move(lasting);
  if (std::exchange(has_news_, false)) outside_.send(kHub, report_);
  report_.exits.clear();
  report_.departures.clear();

  due_soon_ = false;
  alarm_.reset();
  if (!ages_.empty()) sleep(delay);
}

}  // namespace muster::core
