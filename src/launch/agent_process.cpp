#include "launch/agent_process.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>

#include "launch/exit_events.hpp"
#include "process/spawn.hpp"
#include "util/log.hpp"
#include "util/proc.hpp"
#include "util/socket.hpp"
#include "util/timeouts.hpp"
#include "wire/frame.hpp"

namespace muster::launch {

AgentProcess::AgentProcess()
    : socket_name_("muster-" + to_hex(random_bytes(12))), listener_(bind_local(socket_name_)) {
  std::tie(control_, agents_control_) = socket_pair();
  log_if_fails("follow programs behind a shell", [&] { exit_events_ = subscribe_to_exits(); });
}

void AgentProcess::listen() { start_listening(listener_); }

void AgentProcess::allow_start() {
  if (agents_control_) send_some(control_.get(), "!", {}, -1, MSG_DONTWAIT);
  close_agent_sockets();
}

void AgentProcess::await_permission_to_start() {
  std::array<char, 1> permission{};
  if (!receive_all(agents_control_.get(), permission)) {
    fail(MUSTER_ERR_LOST, "slurmstepd has given up the launch");
  }
}

// As slurmstepd's child the agent is in the step's cgroup and process tree, and is no child of the
// user's program. Holding the task's stderr open would keep srun waiting.
pid_t AgentProcess::start(const wire::launch::AgentStart &start,
                          std::optional<process::User> user) {
  const bool under_slurm = !start.rendezvous.empty();
  auto [mine, theirs] = socket_pair();
  const pid_t pid = process::spawn({.program = "muster-agent",
                                    .config = wire::encode(start),
                                    .input = theirs.get(),
                                    .listener = listener_.get(),
                                    .control = agents_control_.get(),
                                    .exit_events = exit_events_.get(),
                                    .keeps_output = !under_slurm,
                                    .as_sibling = under_slurm,
                                    .user = std::move(user)});
  input_ = std::move(mine);
  std::memcpy(pid_page_.data(), &pid, sizeof pid);
  return pid;
}

// Another plugin's child process may hold a copy of the socket, so close() would not be enough.
void AgentProcess::configure(wire::launch::AgentConfig config) {
  config.socket_name = socket_name_;
  if (!send_all(input_.get(), wire::encode(config))) {
    fail(MUSTER_ERR_LOST,
         "this node's muster agent does not start; `muster doctor` there says why");
  }
  ::shutdown(input_.get(), SHUT_WR);
  input_.reset();
}

pid_t AgentProcess::pid() const {
  pid_t pid = 0;
  std::memcpy(&pid, pid_page_.data(), sizeof pid);
  return pid;
}

void AgentProcess::allow_tracing() const { ::prctl(PR_SET_PTRACER, pid()); }

void AgentProcess::close_agent_sockets() {
  listener_.reset();
  agents_control_.reset();
  exit_events_.reset();
}

// On an overloaded node an agent can wait for a CPU for seconds. Killing it would lose its reports,
// and make a healthy step look failed.
bool AgentProcess::wait_for_agent(short events) const {
  const Time deadline = Clock::now() + timeouts::kAgentDelay;
  while (!wait_ready(control_.get(), events, timeouts::kAgentSilence)) {
    const char state = proc::Stat(pid()).state;
    const bool is_delayed = state == 'R' || state == 'D' || state == 't';
    if (!is_delayed || Clock::now() >= deadline)
      return wait_ready(control_.get(), events, Duration::zero());
  }
  return true;
}

void AgentProcess::task_exited(uint32_t task, int status) {
  log_if_fails("send the agent an exit status", [&] {
    unresponsive_ = unresponsive_ || !wait_for_agent(POLLOUT);
    if (unresponsive_) return;
    const Bytes message = wire::frame(wire::launch::TaskExit{task, status});
    send_some(control_.get(), message, {}, -1, MSG_DONTWAIT);
  });
}

void AgentProcess::await_end() {
  log_if_fails("wait for the agent", [&] {
    const Time deadline = Clock::now() + timeouts::kAgentExit;
    std::array<char, 64> heartbeats;
    const Fd agent = process::open_process(pid());
    const auto is_running = [&] {
      return agent && !wait_ready(agent.get(), POLLIN, Duration::zero());
    };
    while (!unresponsive_ && (Clock::now() < deadline || is_running()) && wait_for_agent(POLLIN) &&
           ::recv(control_.get(), heartbeats.data(), heartbeats.size(), MSG_DONTWAIT) > 0) {
    }
  });
}

// proctrack/pgid waits for the step's process group to be empty, and counts a zombie. A task wrote
// the pid, so the first waitpid() also checks that it belongs to a child of this process.
void AgentProcess::reap() {
  const pid_t pid = this->pid();
  if (pid <= 0 || ::waitpid(pid, nullptr, WNOHANG) != 0) return;
  const Fd process = process::open_process(pid);
  ::kill(pid, SIGKILL);
  if (process) wait_ready(process.get(), POLLIN, timeouts::kAgentSilence);
  ::waitpid(pid, nullptr, WNOHANG);
}

void AgentProcess::clean_up(const std::optional<process::User> &user) const {
  remove_if_left(wire::launch::step_directory(socket_name_), user);
  remove_if_left(wire::launch::shared_directory(socket_name_), user);
}

// Slurm may send the step a second SIGKILL, which can reach the helper.
void AgentProcess::remove_if_left(const std::string &directory,
                                  const std::optional<process::User> &user) {
  constexpr int kTries = 3;
  struct stat status {};
  for (int tried = 0; tried < kTries && ::lstat(directory.c_str(), &status) == 0; ++tried) {
    bool has_exited = false;
    log_if_fails("remove the step's files", [&] {
      auto [mine, theirs] = socket_pair();
      const pid_t pid = process::spawn(
          {.program = "muster-cleanup",
           .config = wire::encode(wire::launch::CleanupConfig{.directory = directory}),
           .control = theirs.get(),
           .user = user});
      theirs.reset();
      has_exited = wait_ready(mine.get(), POLLIN, timeouts::kCleanup);
      if (has_exited) process::reap(pid);
      if (!has_exited) ::kill(pid, SIGKILL);
    });
    if (!has_exited) return;
  }
}

}  // namespace muster::launch
