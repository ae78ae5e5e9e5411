// Decides when the hub speaks, and when it ends the step. The first cause is the only one told.
//
// What a picture proves however stale it is gets a verdict straight away. What depends on every
// rank's present state, such as a standstill or a warning, waits for a roll call.
#pragma once

#include "health/hub_poll.hpp"
#include "health/hub_root_cause.hpp"
#include "health/hub_warnings.hpp"

namespace muster::health {

class FailurePolicy : NonCopyable {
 public:
  FailurePolicy(const Settings &settings, step::Transport &transport, step::Launcher &launcher,
                const ReportStore &reports, Poll &poll, std::function<Snapshot()> take_snapshot);

  // The ledger has news.
  void check_soon();
  void aborted(const health::RankAbort &abort, View host);
  void agent_failed(View why, View host);
  // Only the first call has any effect.
  void end(int exit_code, const std::string &why);
  // The tasks are all gone. Gives a verdict that was only waiting for its review.
  void finish_step();

 private:
  struct Abort {
    Cause cause;
    // How many ranks had ended by then.
    size_t order;
    // The agent's own end is then no other cause.
    bool is_an_agents = false;
  };

  struct Deadlock {
    std::string description;
    Timer recheck_timer{};
    bool has_lasted = false;
    bool told = false;
  };

  void record_abort(Cause cause, bool is_an_agents);
  void check();
  void start_poll();
  void check_after_poll(const std::string &suspected_deadlock);
  bool apply(const Snapshot &snapshot);
  void apply_abort(const Snapshot &snapshot);
  bool apply_unfinalized(const Snapshot &snapshot);
  bool give_verdict_on_waits(const Snapshot &snapshot,
                             RankSet (*culprits)(const Snapshot &, const PendingWait &));
  void fail_wait(const PendingWait &pending, const Cause &cause);
  void fail_hopeless_waits();
  void give_verdict(int exit_code, const std::string &verdict);
  bool detect_deadlock(const Snapshot &snapshot);
  void mention_silent_nodes(const Snapshot &snapshot);
  void schedule_warnings(const Snapshot &snapshot);
  void warn_of_unfinalized();
  void warn_of_absent_nodes();

  const Settings &settings_;
  step::Transport &transport_;
  step::Launcher &launcher_;
  const ReportStore &reports_;
  Poll &poll_;
  std::function<Snapshot()> take_snapshot_;
  Warnings warnings_;
  Timer check_timer_;
  bool is_polling_ = false;
  std::optional<Abort> abort_;
  RankSet aborters_;
  std::optional<Deadlock> deadlock_;
  bool has_mentioned_silence_ = false;
  Timer unfinalized_timer_;
  Timer absent_nodes_timer_;
  bool has_given_verdict_ = false;
  bool ended_ = false;
};

}  // namespace muster::health
