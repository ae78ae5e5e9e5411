// Tells the hub what this node's ranks are waiting for, and what has become of them.
//
// A wait is reported only once it has lasted a tick, so a healthy fence costs no message. Its age
// is counted here and not at the hub, because an agent is suspended along with its job.
#pragma once

#include <map>

#include "util/settings.hpp"
#include "step/transport.hpp"

namespace muster::core {

class Reporter : Pinned {
 public:
  using Waits = std::vector<wire::step::Wait>;

  Reporter(const Settings &settings, Outside &outside, size_t rank_count,
           std::function<Waits()> current_waits);

  // A wait may have begun or ended.
  void touch() {
    if (!due_soon_) hurry();
  }

  // The node has joined the step, which is what milestones count from.
  void start() { started_ = outside_.now(); }
  // Only the first time counts.
  void reached(std::optional<uint64_t> wire::step::Milestones::*milestone);

  void joined(Rank rank);
  void set_engaged(Rank rank, bool engaged);
  void add(const wire::step::Exit &exit);
  void add(const wire::step::Departure &departure);

  // Reports at once, with or without news.
  void report_now();

 private:
  void tick();
  void hurry();
  void sleep(Duration delay);
  Duration time_awake();
  Duration next_milestone(Duration age) const;

  Settings settings_;
  Outside &outside_;
  size_t rank_count_;
  std::function<Waits()> current_waits_;
  wire::step::Report report_;
  RankSet engaged_;
  Time started_;
  bool has_news_ = false;
  std::map<wire::step::WaitId, Duration> ages_;
  Alarm alarm_;
  bool due_soon_ = false;
  Time slept_at_;
  Duration planned_{};
  Duration credit_{};
};

}  // namespace muster::core
