// What the nodes have told the hub about their ranks, kept as it came.
#pragma once

#include <map>

#include "step/hub_nodes.hpp"

namespace muster::core {

class Ledger : Pinned {
 public:
  enum class Loss : uint8_t { none, agent_gone, node_silent };

  // How a rank ended.
  struct Fate {
    NodeId node = 0;
    std::optional<int32_t> status;
    bool engaged = false;
    Loss loss = Loss::none;
    // In which the hub learned of it.
    size_t order = 0;

    bool is_failure() const { return loss != Loss::none || status.value_or(0) != 0; }
  };

  // A node's latest word.
  struct Sheet {
    RankSet joined;
    RankSet engaged;
    std::vector<wire::step::Wait> waits;
    wire::step::Milestones milestones;
    // Its answer to the latest roll call.
    std::optional<wire::step::Present> present;
  };

  // For each rank that is done with a group, how many of its rounds it saw through.
  using Departures = std::map<Rank, uint64_t>;

  explicit Ledger(const Registry &registry) : registry_(registry) {}

  void record(NodeId node, const wire::step::Report &report);
  void record(NodeId node, const wire::step::Present &present) { sheets_[node].present = present; }
  void forget_answers();
  // Any of the node's ranks that had not ended are lost with it.
  void node_gone(NodeId node, Loss loss);

  // Whether there is a wait, or a rank has ended while engaged, or a node has fallen silent.
  bool is_troubled() const { return waiting_nodes_ > 0 || has_casualty_; }

  const std::map<NodeId, Sheet> &sheets() const { return sheets_; }
  const std::map<Rank, Fate> &fates() const { return fates_; }
  const Departures &departures(GroupId group) const;

 private:
  void set_waits(Sheet &sheet, std::vector<wire::step::Wait> waits);
  void end(Rank rank, Fate fate);

  const Registry &registry_;
  std::map<NodeId, Sheet> sheets_;
  std::map<Rank, Fate> fates_;
  std::map<GroupId, Departures> departures_;
  size_t waiting_nodes_ = 0;
  bool has_casualty_ = false;
};

}  // namespace muster::core
