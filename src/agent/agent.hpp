// The agent's process: it puts together the node sides of all features, their links, and the
// protocols that the node's ranks speak. Its life:
//
// 1. It joins the hub, and Startup gets the node's network and the frameworks' servers ready.
// 2. Each task connects before it execs the user's program, and gets its variables.
// 3. Ranks connect, and their protocols translate requests onto core::Node.
// 4. When the last task has ended, it delivers what other nodes still need from it, and exits.
#pragma once

#include "agent/sessions.hpp"
#include "agent/startup.hpp"
#include "agent/task_watcher.hpp"
#include "env/gpu_assignment.hpp"
#include "health/status_server.hpp"
#include "overlay/node_links.hpp"
#include "proto/pmi/service.hpp"
#include "proto/pmix/frontend.hpp"

namespace muster::agent {

class Agent : NonCopyable {
 public:
  Agent(wire::launch::AgentConfig config, Fd listener, Fd control);

  void run();

 private:
  void joined(const Error &error);
  void started_up(const Error &error);

  Sessions::Admission admit(const wire::local::Hello &hello, io::Connection &connection);
  bool can_launch(Rank rank) const;
  void launch_waiting_tasks();
  wire::local::Variables launch(Rank rank, pid_t pid);
  void serve_pending_puts(Rank rank);
  void closed(Rank rank, io::Connection &connection);

  void exited(Rank rank, std::optional<int> status);
  void leave();
  void keep_launcher_waiting();

  void ask_status(const health::StatusServer::Reply &reply);

  wire::launch::AgentConfig config_;
  Settings settings_;
  io::Loop loop_;
  overlay::NodeLinks links_;
  core::Node node_;
  pmi::Service pmi_;
  std::optional<pmix::Frontend> pmix_;
  Startup startup_;
  TaskWatcher tasks_;
  health::StatusServer status_server_;
  env::GpuAssignment gpus_;
  // The tasks that have yet to get their variables.
  std::map<Rank, io::Connection *> launching_;
  bool has_native_clients_ = false;
  // Why this node could not get ready. Each client gets it in answer to its Hello.
  Error startup_error_;
  Timer heartbeat_;
  // Set while programs that have outlived their tasks handle SIGTERM.
  Timer grace_;
  Sessions sessions_;
};

}  // namespace muster::agent
