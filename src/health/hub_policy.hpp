// Decides when the hub prints a warning or a verdict, and when it ends the step. Only the first
// cause of a failure is reported.
//
// A failure that even a stale snapshot proves gets a verdict without a poll. A finding that depends
// on the current state of every rank, such as a deadlock, a warning or which program failed first,
// is first confirmed by polling the agents.
#pragma once

#include "health/hub_absent_nodes.hpp"
#include "health/hub_poll.hpp"
#include "health/hub_programs.hpp"
#include "health/hub_report_file.hpp"
#include "health/hub_warnings.hpp"

namespace muster::health {

class FailurePolicy : NonCopyable {
 public:
  FailurePolicy(const Settings &settings, step::Transport &transport, step::Launcher &launcher,
                ReportStore &reports, Poll &poll, std::function<Snapshot()> take_snapshot);

  // Without this, the policy does without stacks.
  void set_stack_source(TakeStacks take_stacks) { take_stacks_ = std::move(take_stacks); }
  const std::optional<Finding> &finding() const { return finding_; }
  const StackGroups &stacks() const { return stacks_; }
  AbsentNodes &absent_nodes() { return absent_nodes_; }

  // Call when the ReportStore has changed. Schedules a check.
  void check_soon();
  // Prints the cause and ends the step. Only the first call has any effect.
  void end(const Cause &cause);
  // Call when all tasks have exited. Gives the verdict of a check that is scheduled but has not
  // run.
  void finish_step();

 private:
  struct Deadlock {
    std::string description;
    Timer recheck_timer{};
    bool has_lasted = false;
    bool is_reported = false;
  };

  void check();
  void start_poll();
  void check_after_poll(const std::string &suspected_deadlock);
  void review_at(std::optional<Time> time);
  void apply(const Snapshot &snapshot, const Judgement &judgement);
  bool give_verdict_on_waits(const Snapshot &snapshot,
                             RankSet (*culprits)(const Snapshot &, const PendingWait &));
  bool give_verdict_on_absent_nodes(const Snapshot &snapshot);
  void fail_wait(const PendingWait &pending, const Cause &cause);
  void fail_waits_on_exited_ranks();
  void give_verdict(const Cause &cause);
  void record(const Cause &cause);
  void look_at_survivors(Duration next_pause);
  void ask_to_watch(const Snapshot &snapshot, const Watch &watch);
  void check_for_blocked_survivors(const Snapshot &snapshot);
  std::optional<Duration> hang_due(const Snapshot &snapshot);
  void report_hang();
  bool detect_deadlock(const Snapshot &snapshot);
  void schedule_warnings(const Snapshot &snapshot);
  void warn_of_lost_agent();

  const Settings &settings_;
  step::Transport &transport_;
  step::Launcher &launcher_;
  ReportStore &reports_;
  Poll &poll_;
  std::function<Snapshot()> take_snapshot_;
  Warnings warnings_;
  AbsentNodes absent_nodes_{launcher_};
  Timer check_timer_;
  bool is_polling_ = false;
  // Runs a check at the earliest time that a finding has asked for.
  Timer review_timer_;
  Time review_time_;
  // A failure that was printed but ended nothing. It still gives srun its exit code.
  std::optional<Cause> dismissed_;
  std::optional<Deadlock> deadlock_;
  bool has_warned_of_leavers_ = false;
  Timer lost_agent_timer_;
  std::optional<Finding> finding_;
  TakeStacks take_stacks_;
  // The latest that were printed.
  StackGroups stacks_;
  bool is_taking_stacks_ = false;
  // The age of a wait inside a library at which to warn next.
  std::optional<Duration> next_hang_warning_;
  // The latest that the agents were sent.
  std::optional<Watch> watch_;
  bool has_named_blocked_survivors_ = false;
  // The verdict is printed, and the step ends once a survivor is seen to need the dead rank.
  bool awaits_survivors_ = false;
  Timer survivors_timer_;
  bool has_given_verdict_ = false;
  bool ended_ = false;
};

}  // namespace muster::health
