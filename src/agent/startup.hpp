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

  Startup(io::Loop &loop, NodeLinks &links, core::Node &node,
          const wire::launch::AgentConfig &config, const Settings &settings, Events events);

  // Once the node has joined.
  void start();
  // False if the message is for someone else.
  bool receive(const core::Message &message);

  bool done() const { return done_; }
  void add_variables(wire::local::Variables &variables, const TaskPlace &task) const;
  // Before the node hears of it.
  void exited(Rank rank, std::optional<int> status);

 private:
  bool wants(Settings::Framework framework) const {
    return (settings_.frameworks & framework) != 0;
  }
  template <class Action>
  void advance(Action action);
  uint16_t reserve_port();
  wire::step::MasterPorts reserve_master_ports();
  void on_slow_start();
  void on_network(NodeNetwork network);
  void start_frontends();
  bool serves_torch_store();
  void explain_missing_variables();
  void exchange_endpoints();
  void finish(const Error &error);

  io::Loop &loop_;
  NodeLinks &links_;
  core::Node &node_;
  const wire::launch::AgentConfig &config_;
  const Settings &settings_;
  Events events_;
  std::vector<ReservedPort> ports_;
  std::optional<Selector> selector_;
  bool has_heard_from_master_ = false;
  Timer slow_start_timer_;
  core::WaitHandle wait_handle_;
  std::optional<NodeNetwork> network_;
  std::vector<std::string> paddle_endpoints_;
  std::optional<dialect::vw::Service> vw_;
  std::optional<Door> vw_door_;
  std::optional<TorchDoors> torch_doors_;
  bool finishing_ = false;
  bool done_ = false;
};

}  // namespace muster::agent
