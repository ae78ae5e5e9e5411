// Tells the hub what this node's ranks are waiting for, and what has become of them.
//
// A wait is reported only once it has lasted a tick, so a healthy fence costs no message. Its age
// is counted here and not at the hub, because an agent is suspended along with its job.
#pragma once

#include <map>

#include "health/messages.hpp"
#include "step/transport.hpp"
#include "util/settings.hpp"

namespace muster::health {

class Reporter : NonCopyable {
 public:
  using Waits = std::vector<Wait>;

  Reporter(const Settings &settings, step::Transport &transport, size_t rank_count);

  // Adds a function that appends a feature's current waits to those of earlier sources.
  void add_source(std::function<void(Waits &)> source) { sources_.push_back(std::move(source)); }

  // A wait may have begun or ended.
  void touch() {
    if (!due_soon_) tick_soon();
  }

  // The node has joined the step, which is what milestones count from.
  void start() { started_ = transport_.now(); }
  // Only the first time counts.
  void reached(std::optional<uint64_t> Milestones::*milestone);

  void joined(Rank rank);
  void set_active(Rank rank, bool active);
  void add(const RankExit &exit);
  void add(const GroupLeave &leave);

  // Reports at once, with or without news.
  void report_now();

 private:
  void tick();
  void tick_soon();
  void sleep(Duration delay);
  Duration time_awake();
  Duration next_milestone(Duration age) const;

  Settings settings_;
  step::Transport &transport_;
  size_t rank_count_;
  std::vector<std::function<void(Waits &)>> sources_;
  Report report_;
  RankSet active_;
  Time started_;
  bool has_changes_ = false;
  std::map<WaitId, Duration> ages_;
  Timer timer_;
  bool due_soon_ = false;
  Time slept_at_;
  Duration planned_{};
  Duration credit_{};
};

}  // namespace muster::health
