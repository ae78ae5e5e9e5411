// The hub's side of failure detection. From a rank's crash to the verdict:
//
// 1. The node's RankTable notes when the program lost its connection, and the Reporter sends the
//    hub a Report. Tasks' exits, and waits that last, are reported too.
// 2. ReportStore::record() keeps each node's latest report, and has Clocks measure the node's
// clock.
// 3. After a short delay, FailurePolicy::check() merges the reports into a Snapshot.
//    judge_programs() finds whether running ranks depend on the failed one, and exited_members()
//    whether a wait needs an exited rank. root_cause() picks the rank that failed first.
// 4. A finding that depends on the current state of all ranks is first confirmed by polling the
//    agents: Poll::take(), then FailurePolicy::check_after_poll().
// 5. FailurePolicy::give_verdict() has the Launcher print the verdict and end the step. Under
//    on-failure=continue the step goes on, and the waiting nodes get WaitFailed.
#pragma once

#include "health/hub_outages.hpp"
#include "health/hub_policy.hpp"
#include "step/rpc.hpp"

namespace muster::health {

class Monitor : NonCopyable {
 public:
  Monitor(step::Transport &transport, step::Launcher &launcher, const Settings &settings,
          const step::NodeTable &nodes, IsPublished is_published);

  void set_stack_source(TakeStacks take_stacks) {
    policy_.set_stack_source(std::move(take_stacks));
  }

  void set_relatives(ReportStore::Relatives relatives) { reports_.relatives = relatives; }

  void link_closed(NodeId node, ReportStore::Loss loss);
  void set_silent(NodeId node, bool is_silent) { outages_.set_silent(node, is_silent); }

  // Slurm shows that the step's tasks run on these hosts.
  void set_running(const std::vector<std::string> &hosts) {
    policy_.absent_nodes().record_running(hosts, transport_.now());
  }

  // Calls back with an encoded status::Step, after a poll.
  void report_status(std::function<void(View)> done);
  // Adds to each status.
  void on_status(std::function<void(wire::status::Step &)> amend) {
    amend_status_ = std::move(amend);
  }

  // Prints `why`, unless it is empty, and ends the step. Only the first call has any effect.
  void end(int exit_code, const std::string &why) {
    policy_.end({.text = why, .exit_code = exit_code, .kind = "launch"});
  }

  // Call when the launcher has finished the step. Prints a verdict that was still pending, and the
  // timing table for stats=on.
  void finish_step();
  bool has_seen_every_exit() const;
  // Whether a task has failed or there is a verdict, which then gives the launcher its exit code.
  bool has_failure() const { return policy_.finding() || !take_snapshot().failed.empty(); }
  std::string report() const {
    return make_report(take_snapshot(), policy_.finding(), policy_.stacks(), started_);
  }

 private:
  Snapshot take_snapshot() const { return {nodes_, reports_, is_published_}; }

  step::Transport &transport_;
  step::Launcher &launcher_;
  Settings settings_;
  const step::NodeTable &nodes_;
  IsPublished is_published_;
  std::function<void(wire::status::Step &)> amend_status_ = [](wire::status::Step &) {};
  Time started_ = transport_.now();
  ReportStore reports_{transport_, nodes_};
  Poll poll_{transport_, nodes_, reports_};
  FailurePolicy policy_{settings_, transport_, launcher_,
                        reports_,  poll_,      [this] { return take_snapshot(); }};
  Outages outages_{transport_, launcher_, nodes_, reports_, poll_};
  Timer announcement_;
};

}  // namespace muster::health
