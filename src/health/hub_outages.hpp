// Says which host is cut off when links fall silent. An outage ends nothing: the links resume, or
// Slurm gives the node up.
#pragma once

#include "health/hub_poll.hpp"
#include "step/launcher.hpp"

namespace muster::health {

class Outages : NonCopyable {
 public:
  Outages(step::Transport &transport, step::Launcher &launcher, const step::NodeTable &nodes,
          const ReportStore &reports, Poll &poll);

  // The hub's link to a node has fallen silent, or works again.
  void set_silent(NodeId node, bool is_silent);

 private:
  void unreachable(NodeId from, const step::Unreachable &report);
  void name_silent_nodes();
  void ask_slurm();
  std::vector<std::string> hosts_of(const std::set<NodeId> &nodes) const;

  step::Transport &transport_;
  step::Launcher &launcher_;
  const step::NodeTable &nodes_;
  const ReportStore &reports_;
  Poll &poll_;
  // The nodes that a message has called silent, until they answer again; and all that ever were.
  std::set<NodeId> named_;
  std::set<NodeId> ever_named_;
  // The nodes that another has been said not to reach.
  std::set<NodeId> unreachable_;
  Timer slurm_timer_;
  bool is_polling_ = false;
};

}  // namespace muster::health
