// Reports this node's waits, and changes in its ranks' states, to the hub.
//
// A wait is reported only once it has lasted timeouts::kReportAfter, so a healthy fence costs no
// message. The agent measures a wait's age, and not the hub, because the agent is suspended along
// with its job and can leave that time out.
#pragma once

#include <map>

#include "health/messages.hpp"
#include "step/transport.hpp"
#include "util/settings.hpp"

namespace muster::health {

class Reporter : NonCopyable {
 public:
  using Waits = std::vector<Wait>;

  Reporter(const Settings &settings, step::Transport &transport, size_t rank_count,
           size_t node_count);

  // Adds a function that appends a feature's current waits to those of earlier sources.
  void add_source(std::function<void(Waits &)> source) { sources_.push_back(std::move(source)); }

  // Call when a wait may have begun or ended.
  void touch() {
    if (!due_soon_) tick_soon();
  }

  // Call when the node has joined the step. Milestones are measured from this time.
  void start() { started_ = transport_.now(); }
  // Records a milestone for stats=on. Only the first call for each milestone counts.
  void reached(std::optional<uint64_t> Milestones::*milestone);

  void joined(Rank rank);
  // `program` is as in Departure, or 0 if the rank is not active.
  void set_active(Rank rank, uint32_t program);
  void set_has_mpi() { report_.has_mpi = true; }
  void add(const RankExit &exit);
  void add(const Departure &departure);
  void add(const GroupLeave &leave);

  // The step has been sent this signal.
  void signalled(int signal);
  bool was_sent(int signal) const { return report_.signals.has(signal); }

  // Sends a report at once, even if nothing has changed.
  void report_now();

 private:
  void tick();
  void update_active();
  void fail_waits_that_need_the_hub(const Waits &waits);
  void tick_soon();
  void sleep(Duration delay);
  Duration unsuspended_time();
  Duration next_report_age(Duration age) const;

  Settings settings_;
  step::Transport &transport_;
  size_t rank_count_;
  bool is_only_node_;
  bool has_hub_ = true;
  std::vector<std::function<void(Waits &)>> sources_;
  Report report_;
  std::map<Rank, uint32_t> active_;
  std::optional<Signals> before_suspension_;
  Time started_;
  bool has_changes_ = false;
  // By id and instance.
  std::map<std::pair<WaitId, uint64_t>, Duration> ages_;
  Timer timer_;
  Timer failure_timer_;
  bool due_soon_ = false;
  Time slept_at_;
  Duration planned_{};
  Duration carried_over_{};
};

}  // namespace muster::health
