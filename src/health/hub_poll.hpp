// Has every agent report afresh, and say how its ranks stand. The ledger keeps the answers.
#pragma once

#include <set>

#include "health/hub_reports.hpp"

namespace muster::health {

class Poll : NonCopyable {
 public:
  using Done = std::function<void()>;

  Poll(step::Transport &transport, const step::NodeTable &nodes, ReportStore &reports)
      : transport_(transport), nodes_(nodes), reports_(reports) {}

  // Calls back, never at once, when the agents have answered a call made no earlier than now, or
  // the rest have had their time.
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
