// The agent: core::Node, joined to its ranks on one side and to the other nodes on the other.
// It lives until its node's last task has ended and all that it owes other nodes is delivered.
#pragma once

#include "agent/session.hpp"
#include "agent/startup.hpp"
#include "agent/task_watcher.hpp"
#include "env/gpu_assignment.hpp"
#include "health/status_server.hpp"
#include "overlay/node_links.hpp"
#include "proto/pmi/service.hpp"
#include "proto/pmix/frontend.hpp"

namespace muster::agent {

class Agent : Session::Owner {
 public:
  Agent(wire::launch::AgentConfig config, Fd listener, Fd control);

  void run();

 private:
  void joined(const Error &error);
  void prepared(const Error &error);
  void start_accepting();
  void accept(Fd socket);
  Session &add_session(Fd socket, pid_t pid, io::Stream::Reading reading);
  uint16_t open_pmi_port(Rank rank);
  bool can_launch(Rank rank) const;
  void launch_waiting_tasks();
  wire::local::Variables launched(Rank rank, pid_t pid);
  void exited(Rank rank, std::optional<int> status);
  void ask_status(const io::StatusServer::Reply &reply);
  void keep_launcher_waiting();
  void leave_if_done();
  void serve_pending(Rank rank, bool native_only);

  Session::Admission admit(Session &session, const wire::local::Hello &hello) override;
  void catch_up(Rank rank) override;
  void closed(Session &session) override;

  wire::launch::AgentConfig config_;
  Settings settings_;
  io::Loop loop_;
  NodeLinks links_;
  core::Node node_;
  dialect::pmi::Service pmi_;
  std::optional<PmixDoor> pmix_;
  Startup startup_;
  TaskWatcher tasks_;
  io::StatusServer status_server_;
  std::map<Session *, std::unique_ptr<Session>> sessions_;
  std::map<Rank, std::vector<Session *>> admitted_;
  GpuAssignment gpus_;
  // The tasks that have yet to get their variables.
  std::map<Rank, Session *> launching_;
  std::list<io::Listener> pmi_ports_;
  bool has_native_clients_ = false;
  Fd idle_listener_;
  std::optional<io::Listener> listener_;
  // Why this node could not get ready. Each task is told when it says hello.
  Error refusal_;
  Timer heartbeat_;
  // Set while programs that have outlived their tasks handle SIGTERM.
  Timer grace_;
};

}  // namespace muster::agent
