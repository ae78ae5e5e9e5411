// All that must be ready before the node's tasks may run: its address, the ports that their
// variables name, and the services that listen for them.
#pragma once

#include "io/server.hpp"
#include "env/frameworks.hpp"
#include "overlay/node_links.hpp"
#include "netselect/node_selector.hpp"
#include "proto/torch/frontend.hpp"
#include "core/node.hpp"
#include "proto/vw/server.hpp"
#include "wire/local.hpp"

namespace muster::agent {

class Preparation : Pinned {
 public:
  struct Events {
    // It is waiting for other nodes, for who knows how long.
    std::function<void()> on_slow;
    std::function<void(const Fault &)> on_done;
  };

  Preparation(io::Loop &loop, Mesh &mesh, core::Node &node, const wire::launch::AgentBrief &brief,
              const Settings &settings, Events events);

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
  void grow_impatient();
  void settle(Bearings bearings);
  void open_doors();
  bool stands_in_for_torch();
  void explain_missing_variables();
  void exchange_endpoints();
  void finish(const Fault &fault);

  io::Loop &loop_;
  Mesh &mesh_;
  core::Node &node_;
  const wire::launch::AgentBrief &brief_;
  const Settings &settings_;
  Events events_;
  std::vector<ReservedPort> ports_;
  std::optional<Scout> scout_;
  bool anchor_has_spoken_ = false;
  Alarm impatience_;
  core::Vigil vigil_;
  std::optional<Bearings> bearings_;
  std::vector<std::string> paddle_endpoints_;
  std::optional<dialect::vw::Service> vw_;
  std::optional<Door> vw_door_;
  std::optional<TorchDoors> torch_doors_;
  bool finishing_ = false;
  bool done_ = false;
};

}  // namespace muster::agent
