// A node's agent, as its launcher sees it. Under Slurm one object is used from several processes:
// slurmstepd makes it, and each task has a copy by fork.
#pragma once

#include <sys/types.h>

#include "util/fd.hpp"
#include "wire/launch.hpp"

namespace muster::launch {

class AgentProcess {
 public:
  // Makes the sockets, so that tasks can queue up before the agent runs.
  AgentProcess();

  const std::string &socket_name() const { return socket_name_; }

  // A local socket reports who listened on it last, and clients check that. So this must be called
  // as the job's user, before connecting.
  void listen();

  pid_t start(wire::launch::AgentConfig config, bool under_slurm);

  // Closes this process's copies of what only the agent should hold, so that its death shows.
  void close_agent_sockets();

  // Neither throws, and each waits for only a bounded time.
  void task_exited(uint32_t task, int status);
  void await_end();
  // For the parent of an agent that a task has started. Kills the agent if it still runs.
  void reap();

 private:
  std::string socket_name_;
  Fd listener_;
  Fd control_;
  Fd agents_control_;
  // Holds the agent's pid, and is shared with the forked copies.
  Mapping pid_page_{memory_file("muster-agent-pid", sizeof(pid_t)), Mapping::Access::write};
  bool unresponsive_ = false;
};

}  // namespace muster::launch
