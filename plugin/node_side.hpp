// The plugin on a compute node.
//
// What runs as root only makes sockets, copies strings, starts the agent as the user, and writes
// exit statuses: it parses nothing from the user, a task or the network. And it never reports an
// error, because in some hooks Slurm would drain the node for it. Errors are deferred to
// start_task(), which runs as the user in the task's own process.
#pragma once

#include <sched.h>

#include "launch/agent_process.hpp"
#include "plugin/containers.hpp"
#include "plugin/slurm_api.hpp"

namespace muster::plugin {

class NodeSide {
 public:
  // In slurmstepd, as root.
  static void load(spank_t spank);
  void prepare(spank_t spank) noexcept;
  void task_forked() noexcept;
  void task_exited(spank_t spank) noexcept;

  // In the task, as root, before any plugin can have moved it into a container.
  void prepare_task(spank_t spank) noexcept;

  // In the task, as the user. Throws if the task must not run.
  void start_task(spank_t spank);

 private:
  void start_agent(spank_t spank);
  void configure_agent(spank_t spank);

  std::optional<std::string> rendezvous_;
  bool by_default_ = false;
  bool on_terminal_ = false;
  bool waits_for_children_ = false;
  SubmittedVariables submitted_;
  Error error_;
  std::optional<launch::AgentProcess> agent_;
  std::optional<cpu_set_t> step_cpus_;
  // For the task's connection to the agent, in the host's network namespace.
  Fd socket_;
  uint32_t exits_ = 0;
};

// Called in a task that is about to fail, because its node has the MPI plugin but no plugstack
// line. No SPANK hook will report the task's exit, and the other nodes would wait. So the first
// task runs an agent for just long enough to tell the hub that the node's tasks have ended.
void report_missing_plugin(char **environment);

}  // namespace muster::plugin
