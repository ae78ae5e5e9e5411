// A node's agent, as its launcher sees it. Under Slurm one object is used from several processes:
// slurmstepd makes it, and each task has a copy by fork.
#pragma once

#include <sys/types.h>

#include "process/spawn.hpp"
#include "wire/launch.hpp"

namespace muster::launch {

class AgentProcess {
 public:
  // Makes the sockets, so that tasks can queue up before the agent runs. The tasks must be
  // started after this, by the same process.
  AgentProcess();

  const std::string &socket_name() const { return socket_name_; }

  // SO_PEERCRED gives a client the credentials of the last caller of listen(2), and clients check
  // them. So this must be called as the job's user, before connecting.
  void listen();

  // In slurmstepd, once the first task is in the step's cgroup; and in that task. The first also
  // closes the agent's sockets.
  void allow_start();
  void await_permission_to_start();

  // The agent does nothing until it is configured.
  pid_t start(const wire::launch::AgentStart &start,
              std::optional<process::User> user = std::nullopt);
  void configure(wire::launch::AgentConfig config);

  // In a task that the agent has answered: lets muster-stacks read it under Yama's ptrace_scope=1.
  void allow_tracing() const;

  // Closes this process's copies of the agent's sockets, so that their peers see the sockets close
  // if the agent dies.
  void close_agent_sockets();
  // Makes the agent exit.
  void close_control_socket() { control_.reset(); }

  // task_exited() sends the agent a task's wait status, and await_end() waits for the agent to
  // exit. Neither throws, and each has a timeout.
  void task_exited(uint32_t task, int status);
  void await_end();
  // Reaps the agent, and first kills it if it still runs. For slurmstepd, which is the parent of an
  // agent that a task has started.
  void reap();
  // Once the agent has ended: if it was killed before it could remove the step's files, runs
  // muster-cleanup, as `user` if one is given. Never throws.
  void clean_up(const std::optional<process::User> &user = std::nullopt) const;

 private:
  pid_t pid() const;
  bool wait_for_agent(short events) const;
  static void remove_if_left(const std::string &directory,
                             const std::optional<process::User> &user);

  std::string socket_name_;
  Fd listener_;
  Fd control_;
  Fd agents_control_;
  Fd exit_events_;
  Fd input_;
  // Holds the agent's pid, and is shared with the forked copies.
  Mapping pid_page_{memory_file("muster-agent-pid", sizeof(pid_t)), Mapping::Access::write};
  bool unresponsive_ = false;
};

}  // namespace muster::launch
