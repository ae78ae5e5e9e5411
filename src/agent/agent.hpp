// The agent: core::Node, joined to its ranks on one side and to the other nodes on the other.
// It lives until its node's last task has ended and all that it owes other nodes is delivered.
#pragma once

#include "env/gpu_assignment.hpp"
#include "overlay/node_links.hpp"
#include "proto/pmix/frontend.hpp"
#include "agent/startup.hpp"
#include "agent/session.hpp"
#include "agent/task_watcher.hpp"
#include "proto/pmi/service.hpp"
#include "health/status_server.hpp"

namespace muster::agent {

class Agent : Session::Owner {
 public:
  Agent(wire::launch::AgentBrief brief, Fd listener, Fd control);

  void run();

 private:
  void joined(const Fault &fault);
  void prepared(const Fault &fault);
  void start_accepting();
  void accept(Fd socket);
  Session &add_session(Fd socket, pid_t pid, io::Stream::Manner manner);
  uint16_t open_pmi_port(Rank rank);
  bool can_launch(Rank rank) const;
  void launch_waiting_tasks();
  wire::local::Variables launched(Rank rank, pid_t pid);
  void exited(Rank rank, std::optional<int> status);
  void ask_status(const io::Desk::Reply &reply);
  void keep_launcher_waiting();
  void leave_if_done();
  void serve_pending(Rank rank, bool native_only);

  Session::Admission admit(Session &session, const wire::local::Hello &hello) override;
  void catch_up(Rank rank) override;
  void closed(Session &session) override;

  wire::launch::AgentBrief brief_;
  Settings settings_;
  io::Loop loop_;
  Mesh mesh_;
  core::Node node_;
  dialect::pmi::Service pmi_;
  std::optional<PmixDoor> pmix_;
  Preparation preparation_;
  Tasks tasks_;
  io::Desk desk_;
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
  Fault refusal_;
  Alarm heartbeat_;
  // Set while programs that have outlived their tasks handle SIGTERM.
  Alarm grace_;
};

}  // namespace muster::agent
