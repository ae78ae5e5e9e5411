// Polls all agents for a fresh Report and the state of their ranks' processes. The replies are kept
// in the ReportStore.
#pragma once

#include <set>

#include "health/hub_reports.hpp"

namespace muster::health {

class Poll : NonCopyable {
 public:
  using Done = std::function<void()>;

  Poll(step::Transport &transport, const step::NodeTable &nodes, ReportStore &reports)
      : transport_(transport), nodes_(nodes), reports_(reports) {}

  // Calls `done` when all agents have replied to a poll that began no earlier than this call, or
  // when that poll has timed out. Never calls `done` before returning.
  void take(Done done);

  void receive(NodeId from, const PollReply &poll_reply);
  void node_gone(NodeId node);

 private:
  void begin();
  void finish();

  step::Transport &transport_;
  const step::NodeTable &nodes_;
  ReportStore &reports_;
  uint64_t serial_ = 0;
  std::set<NodeId> awaited_;
  std::vector<Done> current_;
  std::vector<Done> next_;
  Timer deadline_;
};

}  // namespace muster::health
