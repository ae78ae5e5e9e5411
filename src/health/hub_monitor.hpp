// The hub's side of failure detection. From a rank's exit to the verdict:
//
// 1. slurmstepd gives the exit status to the agent, whose RankTable knows whether the rank had
//    finalized. Its Reporter sends the hub a Report, as it does for each wait that lasts.
// 2. The ReportStore keeps every node's latest report.
// 3. A moment later the FailurePolicy merges them into a Snapshot. A wait that needs a rank which
// has
//    ended can never end, and root_cause() picks the rank to name.
// 4. What depends on all ranks' present state, such as a deadlock or a warning, is first confirmed
// by
//    a Poll of the agents.
// 5. The Launcher prints the verdict and ends the step. Under on-failure=continue the waiters get
//    WaitFailed instead.
#pragma once

#include "health/hub_policy.hpp"
#include "step/rpc.hpp"

namespace muster::health {

class Monitor : NonCopyable {
 public:
  Monitor(step::Transport &transport, step::Launcher &launcher, const Settings &settings,
          const step::NodeTable &nodes, step::RpcServer &rpc, IsPublished is_published);

  void link_closed(NodeId node, ReportStore::Loss loss);

  // Calls back with an encoded status::Step, after a poll.
  void report_status(std::function<void(View)> done);

  // Only the first call has any effect.
  void end(int exit_code, const std::string &why) { policy_.end(exit_code, why); }

  // The launcher is done with the step. Prints a verdict that was still due, and stats=on's table.
  void finish_step();

 private:
  Snapshot take_snapshot() const { return {nodes_, reports_, is_published_}; }
  void suspect_link(NodeId from, const step::Unreachable &report);
  void confirm_broken_link(NodeId from, const step::Unreachable &report);

  step::Transport &transport_;
  step::Launcher &launcher_;
  Settings settings_;
  const step::NodeTable &nodes_;
  IsPublished is_published_;
  Time started_ = transport_.now();
  ReportStore reports_{nodes_};
  Poll poll_{transport_, nodes_, reports_};
  FailurePolicy policy_{settings_, transport_, launcher_,
                        reports_,  poll_,      [this] { return take_snapshot(); }};
  std::map<NodeId, Timer> suspected_links_;
};

}  // namespace muster::health
