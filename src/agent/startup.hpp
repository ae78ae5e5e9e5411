// Prepares all that must be ready before the node's tasks may run: the node's address, the ports
// that the tasks' variables name, and the servers that the tasks connect to.
#pragma once

#include <deque>

#include "agent/framework_observer.hpp"
#include "core/node.hpp"
#include "env/frameworks.hpp"
#include "io/server.hpp"
#include "netselect/node_selector.hpp"
#include "overlay/node_links.hpp"
#include "proto/torch/frontend.hpp"
#include "proto/vw/server.hpp"
#include "wire/local.hpp"

namespace muster::agent {

class Startup : NonCopyable {
 public:
  struct Events {
    // Start-up is still waiting for other nodes after timeouts::kSlowStart, and may wait much
    // longer.
    std::function<void()> on_slow;
    std::function<void(const Error &)> on_done;
  };

  Startup(io::Loop &loop, overlay::NodeLinks &links, core::Node &node, stacks::Sampler &sampler,
          const wire::launch::AgentConfig &config, const Settings &settings, Events events);

  // Call when the node sends its Join. Does what needs no answer from the hub.
  void prepare();
  // Call when the node has joined the step.
  void start();

  bool done() const { return done_; }
  void add_variables(wire::local::Variables &variables, const env::TaskPlace &task) const;
  // Call before core::Node::exited().
  void exited(Rank rank, std::optional<int> status);

 private:
  bool wants(Settings::Framework framework) const {
    return (settings_.frameworks & framework) != 0;
  }
  template <class Action>
  void advance(Action action);
  void on_master_seen();
  uint16_t reserve_port();
  netselect::MasterPorts reserve_master_ports();
  void on_slow_start();
  void on_network(netselect::NodeNetwork network);
  void start_frontends();
  bool serves_torch_store();
  void observe_frameworks(bool replaces_torch_server);
  void explain_missing_variables();
  void exchange_endpoints();
  void finish(const Error &error);

  io::Loop &loop_;
  overlay::NodeLinks &links_;
  core::Node &node_;
  stacks::Sampler &sampler_;
  const wire::launch::AgentConfig &config_;
  const Settings &settings_;
  Events events_;
  std::deque<ReservedPort> ports_;
  std::optional<netselect::Selector> selector_;
  // The result of a selection that the node has made alone.
  std::optional<netselect::NodeNetwork> own_selection_;
  bool has_joined_ = false;
  bool has_seen_master_ = false;
  Timer slow_start_timer_;
  health::WaitHandle wait_handle_;
  std::optional<netselect::NodeNetwork> network_;
  std::vector<std::string> paddle_endpoints_;
  std::optional<vw::Service> vw_;
  std::optional<io::Server> vw_server_;
  std::optional<torch::Frontend> torch_;
  std::optional<FrameworkObserver> observer_;
  Timer unused_store_timer_;
  bool finishing_ = false;
  bool done_ = false;
};

}  // namespace muster::agent
