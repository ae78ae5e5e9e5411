// The hub's store of the nodes' reports about their ranks. Snapshot merges them.
#pragma once

#include <map>

#include "health/hub_clocks.hpp"
#include "step/hub_nodes.hpp"

namespace muster::health {

class ReportStore : NonCopyable {
 public:
  enum class Loss : uint8_t { none, agent_gone, node_down };

  // How a rank's task ended, or how muster lost sight of it.
  struct ExitRecord {
    NodeId node = 0;
    std::optional<int32_t> status;
    // On the node's clock.
    uint64_t at = 0;
    // When the hub learned of it.
    Time known_at;
    Loss loss = Loss::none;
    // Whether the rank was active when it was lost.
    bool was_active = false;

    bool is_failure() const { return loss != Loss::none || status.value_or(0) != 0; }
  };

  struct DepartureRecord : Departure {
    NodeId node = 0;
    Time known_at;
    // A message has named this failure, or has had the chance to.
    bool is_told = false;
    // It can no longer end the step.
    bool is_dismissed = false;
  };

  struct AbortRecord : RankAbort {
    NodeId node = 0;
    Time known_at;
  };

  // A node's latest report.
  struct NodeReport {
    RankSet joined;
    RankSet active;
    uint32_t oldest_program = 0;
    std::vector<Wait> waits;
    Time received_at;
    Milestones milestones;
    Signals signals;
    // The node's reply to the latest poll, if it has replied.
    std::optional<PollReply> poll_reply;
  };

  // For each rank that has left a group, the number of the group's rounds that the rank completed.
  using GroupLeaves = std::map<Rank, uint64_t>;

  ReportStore(step::Transport &transport, const step::NodeTable &nodes)
      : transport_(transport), nodes_(nodes), clocks_(transport) {}

  void record(NodeId node, const Report &report);
  void record(NodeId node, const RankAbort &abort);
  void record(NodeId node, const PollReply &poll_reply) { by_node_[node].poll_reply = poll_reply; }
  void forget_answers();
  // Records each of the node's ranks that had not exited as lost.
  void node_gone(NodeId node, Loss loss);
  // For broken ranks.
  void mark_told(const RankSet &ranks);
  void dismiss(const RankSet &ranks);

  // Other worlds may be waiting for this one's ranks, and may satisfy their waits.
  struct Relatives {
    bool has_any = false;
    // One waits until every rank has initialized MPI.
    bool must_join = false;
  };
  Relatives relatives;

  // Whether there is anything to check: a reported wait, a departure, an abort or a lost rank.
  bool has_waits_or_failures() const {
    return waiting_nodes_ > 0 || !departures_.empty() || !restarts_.empty() || !aborts_.empty() ||
           has_lost_ranks_ || relatives.has_any;
  }

  Time now() const { return transport_.now(); }
  const Clocks &clocks() const { return clocks_; }
  bool has_mpi() const { return has_mpi_; }
  const std::map<NodeId, NodeReport> &by_node() const { return by_node_; }
  const std::map<Rank, ExitRecord> &exits() const { return exits_; }
  const std::map<Rank, DepartureRecord> &departures() const { return departures_; }
  const std::map<Rank, AbortRecord> &aborts() const { return aborts_; }
  // The programs that may have crashed, and whose tasks have started another since.
  const std::map<Rank, DepartureRecord> &restarts() const { return restarts_; }
  // With the ranks that had exited before.
  const RankSet &of_lost_agents() const { return of_lost_agents_; }
  const GroupLeaves &group_leaves(GroupId group) const;

 private:
  void set_waits(NodeReport &latest, std::vector<Wait> waits);
  void record(NodeId node, const Departure &departure);

  step::Transport &transport_;
  const step::NodeTable &nodes_;
  Clocks clocks_;
  std::map<NodeId, NodeReport> by_node_;
  std::map<Rank, ExitRecord> exits_;
  std::map<Rank, DepartureRecord> departures_;
  std::map<Rank, AbortRecord> aborts_;
  std::map<Rank, DepartureRecord> restarts_;
  std::map<GroupId, GroupLeaves> group_leaves_;
  size_t waiting_nodes_ = 0;
  RankSet of_lost_agents_;
  bool has_lost_ranks_ = false;
  bool has_mpi_ = false;
};

}  // namespace muster::health
