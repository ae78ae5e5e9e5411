// The hub's logic: the one place that sees the whole step, and the only one that ends it.
#pragma once

#include "health/hub_policy.hpp"
#include "netselect/hub_coordinator.hpp"
#include "proto/torch/hub_store.hpp"

namespace muster::core {

class Hub : NonCopyable {
 public:
  // `hosts` are the step's nodes, in any order, if the launcher knows them.
  Hub(Transport &transport, Launcher &launcher, Settings settings = {},
      std::vector<std::string> hosts = {});

  // A node's first message must be its Join. Throws if a message makes no sense.
  void receive(NodeId from, const Message &message);
  void link_closed(NodeId node, ReportStore::Loss loss = ReportStore::Loss::agent_gone);

  // Calls back with an encoded status::Step, after a roll call.
  void report_status(std::function<void(View)> done);

  // Only the first call has any effect.
  void end(int exit_code, const std::string &why) { policy_.end(exit_code, why); }
  // The launcher is done with the step.
  void finish_step();

 private:
  void join(const wire::step::Join &join);
  void depart(NodeId node, NodeTable::State state);
  void ask(NodeId from, const wire::step::RpcRequest &ask);
  void unreachable(NodeId from, const wire::step::Unreachable &report);
  Snapshot take_snapshot() const { return {nodes_, reports_, publish_store_}; }

  Settings settings_;
  Transport &transport_;
  Launcher &launcher_;
  Time started_;
  NodeTable nodes_;
  PublishStore publish_store_;
  HubStore torch_{transport_};
  ReportStore reports_{nodes_};
  Coordinator coordinator_{transport_, nodes_,
                           [this](const std::string &line) { launcher_.print_message(line); }};
  Poll poll_{transport_, nodes_, reports_};
  FailurePolicy policy_{settings_, transport_, launcher_,
                        reports_,  poll_,      [this] { return take_snapshot(); }};
  std::map<NodeId, Timer> suspected_links_;
};

}  // namespace muster::core
