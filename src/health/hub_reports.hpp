// The hub's store of the nodes' reports about their ranks. Snapshot merges them.
#pragma once

#include <map>

#include "health/messages.hpp"
#include "step/hub_nodes.hpp"

namespace muster::health {

class ReportStore : NonCopyable {
 public:
  enum class Loss : uint8_t { none, agent_gone, node_silent };

  // How a rank ended.
  struct ExitRecord {
    NodeId node = 0;
    std::optional<int32_t> status;
    bool active = false;
    Loss loss = Loss::none;
    // The position of this exit in the order in which the hub learned of exits.
    size_t order = 0;

    bool is_failure() const { return loss != Loss::none || status.value_or(0) != 0; }
  };

  // A node's latest report.
  struct NodeReport {
    RankSet joined;
    RankSet active;
    std::vector<Wait> waits;
    Milestones milestones;
    // The node's reply to the latest poll, if it has replied.
    std::optional<PollReply> poll_reply;
  };

  // For each rank that has left a group, the number of the group's rounds that the rank completed.
  using GroupLeaves = std::map<Rank, uint64_t>;

  explicit ReportStore(const step::NodeTable &nodes) : nodes_(nodes) {}

  void record(NodeId node, const Report &report);
  void record(NodeId node, const PollReply &poll_reply) { by_node_[node].poll_reply = poll_reply; }
  void forget_answers();
  // Records each of the node's ranks that had not exited as lost.
  void node_gone(NodeId node, Loss loss);

  // Whether there is anything to check: a reported wait, a rank that exited without finalizing, or
  // a node that has stopped responding.
  bool has_waits_or_failures() const { return waiting_nodes_ > 0 || has_unfinalized_exit_; }

  const std::map<NodeId, NodeReport> &by_node() const { return by_node_; }
  const std::map<Rank, ExitRecord> &exits() const { return exits_; }
  const GroupLeaves &group_leaves(GroupId group) const;

 private:
  void set_waits(NodeReport &latest, std::vector<Wait> waits);
  void end(Rank rank, ExitRecord exit);

  const step::NodeTable &nodes_;
  std::map<NodeId, NodeReport> by_node_;
  std::map<Rank, ExitRecord> exits_;
  std::map<GroupId, GroupLeaves> group_leaves_;
  size_t waiting_nodes_ = 0;
  bool has_unfinalized_exit_ = false;
};

}  // namespace muster::health
