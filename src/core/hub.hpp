// The hub's logic, without I/O: the parts that every step has. Other features register their
// handlers with the transport and with nodes().
#pragma once

#include "health/hub_monitor.hpp"
#include "kvs/hub_publish.hpp"
#include "step/hub_neighbours.hpp"

namespace muster::core {

class Hub : NonCopyable {
 public:
  // `hosts` are the step's nodes, in any order, if the launcher knows them. A node's first message
  // must be its Join.
  Hub(step::Transport &transport, step::Launcher &launcher, const Settings &settings = {},
      std::vector<std::string> hosts = {});

  step::NodeTable &nodes() { return nodes_; }
  step::RpcServer &rpc() { return rpc_; }
  health::Monitor &monitor() { return monitor_; }

  using Loss = health::ReportStore::Loss;
  void link_closed(NodeId node, Loss loss = Loss::agent_gone);

 private:
  step::NodeTable nodes_;
  step::NeighbourAnnouncer neighbours_;
  step::RpcServer rpc_;
  kvs::PublishStore published_;
  health::Monitor monitor_;
  // Of the notices that have been printed.
  std::set<std::string> topics_;
};

}  // namespace muster::core
