// All that must be ready before the node's tasks may run: its address, the ports that their
// variables name, and the services that listen for them.
#pragma once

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
    // It is waiting for other nodes, for who knows how long.
    std::function<void()> on_slow;
    std::function<void(const Error &)> on_done;
  };

  Startup(io::Loop &loop, overlay::NodeLinks &links, core::Node &node,
          const wire::launch::AgentConfig &config, const Settings &settings, Events events);

  // Once the node has joined.
  void start();

  bool done() const { return done_; }
  void add_variables(wire::local::Variables &variables, const env::TaskPlace &task) const;
  // Before the node hears of it.
  void exited(Rank rank, std::optional<int> status);

 private:
  bool wants(Settings::Framework framework) const {
    return (settings_.frameworks & framework) != 0;
  }
  template <class Action>
  void advance(Action action);
  void heard_from_master();
  uint16_t reserve_port();
  netselect::MasterPorts reserve_master_ports();
  void on_slow_start();
  void on_network(netselect::NodeNetwork network);
  void start_frontends();
  bool serves_torch_store();
  void explain_missing_variables();
  void exchange_endpoints();
  void finish(const Error &error);

  io::Loop &loop_;
  overlay::NodeLinks &links_;
  core::Node &node_;
  const wire::launch::AgentConfig &config_;
  const Settings &settings_;
  Events events_;
  std::vector<ReservedPort> ports_;
  std::optional<netselect::Selector> selector_;
  bool has_heard_from_master_ = false;
  Timer slow_start_timer_;
  health::WaitHandle wait_handle_;
  std::optional<netselect::NodeNetwork> network_;
  std::vector<std::string> paddle_endpoints_;
  std::optional<vw::Service> vw_;
  std::optional<io::Server> vw_server_;
  std::optional<torch::Frontend> torch_;
  bool finishing_ = false;
  bool done_ = false;
};

}  // namespace muster::agent
