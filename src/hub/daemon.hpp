// The hub's process. It combines the hub sides of all features, the links to the agents, and the
// control socket to the launcher. The path of a rank's abort:
//
// 1. overlay::HubLinks receives the agent's RankAbort, and Transport::receive() calls the handler
//    that is registered for that message type, which is health::Monitor's.
// 2. The monitor's FailurePolicy reaches a verdict, and print_message() writes it to stderr.
// 3. end_step() sends a HubRequest on the control socket, and the launcher signals the tasks.
// 4. The launcher closes the control socket when the step has ended, and run() returns.
#pragma once

#include "core/hub.hpp"
#include "health/status_server.hpp"
#include "hub/mpi_ports.hpp"
#include "netselect/hub_coordinator.hpp"
#include "overlay/hub_links.hpp"
#include "proto/torch/hub_store.hpp"
#include "spawn/hub_role.hpp"
#include "stacks/hub_collector.hpp"
#include "wire/launch.hpp"

namespace muster::hub {

class Daemon : step::Launcher {
 public:
  Daemon(const wire::launch::HubConfig &config, Fd listener, Fd control);

  // Returns when the launcher closes the control socket, or dies.
  void run();

 private:
  void ask(wire::launch::Question question, const std::vector<std::string> &hosts, pid_t agent = 0);
  void ask_about_agent(NodeId node);
  void give_up(NodeId node, core::Hub::Loss loss);
  void read_control();
  void start_status_server(View step);
  void answer(const wire::status::Request &request, const health::StatusServer::Reply &reply);

  void print_message(const std::string &line) override;
  void end_step(int exit_code) override;
  void ask_whether_down(const std::vector<std::string> &hosts) override;
  void ask_whether_running(const std::vector<std::string> &hosts) override;
  bool is_site_default() const override { return by_default_; }

  io::Loop loop_;
  Settings settings_;
  bool by_default_;
  bool knows_node_states_;
  bool may_lack_plugin_;
  // The one that the launcher has yet to answer.
  std::optional<wire::launch::Question> question_;
  // srun's pid, or 0 under another launcher.
  pid_t srun_;
  Timer srun_timer_;
  Fd control_;
  io::Watch control_watch_;
  overlay::HubLinks links_;
  core::Hub hub_;
  netselect::Coordinator coordinator_{links_, hub_.nodes(), *this};
  torch::HubStore torch_store_{links_, hub_.nodes()};
  MpiPorts mpi_ports_{links_, hub_.rpc()};
  stacks::Collector stacks_{links_, hub_.nodes()};
  std::vector<std::string> report_files_;
  // The rank that spawned the step, if one did.
  std::string parent_;
  std::unique_ptr<spawn::Role> role_;
  std::optional<health::StatusServer> status_server_;
};

}  // namespace muster::hub
