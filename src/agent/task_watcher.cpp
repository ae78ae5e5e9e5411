#include "agent/task_watcher.hpp"

#include <cerrno>

#include "process/spawn.hpp"
#include "util/timeouts.hpp"
#include "wire/frame.hpp"
#include "wire/launch.hpp"

namespace muster::agent {
namespace {

constexpr size_t kLongestMessage = 4096;

}  // namespace

TaskWatcher::TaskWatcher(io::Loop &loop, Fd control, std::vector<Rank> ranks, Events events)
    : loop_(loop),
      ranks_(std::move(ranks)),
      events_(std::move(events)),
      control_(loop, std::move(control), *this, 2 * kLongestMessage) {}

void TaskWatcher::on_progress() {
  while (const auto body = wire::peek_frame(control_.input(), kLongestMessage)) {
    const auto exit = wire::decode<wire::launch::TaskExit>(*body);
    control_.consume(wire::kFrameHeader + body->size());
    const Rank rank = ranks_.at(exit.task);
    processes_.erase(rank);
    events_.on_exit(rank, exit.status);
  }
}

// If the agent could not leave the first task's cgroup, then under `srun --wait-for-children`
// waiting for the launcher alone would be a deadlock. Kernels before 5.3 have no pidfd, but do not
// run a Slurm that has this option either.
void TaskWatcher::watch(Rank rank, pid_t pid) {
  processes_[rank].timer =
      loop_.after(timeouts::kWatchTasksAfter, [this, rank, pid] { open_handle(rank, pid); });
  processes_[rank].pid = pid;
}

pid_t TaskWatcher::pid_of(Rank rank) const {
  const auto process = processes_.find(rank);
  return process == processes_.end() ? 0 : process->second.pid;
}

void TaskWatcher::open_handle(Rank rank, pid_t pid) {
  Process &process = processes_.at(rank);
  process.handle = process::open_process(pid);
  if (!process.handle) {
    if (errno == ESRCH) await_status(rank);
    return;
  }
  process.watch.emplace(loop_, process.handle.get(), [this, rank] { await_status(rank); });
  process.watch->want(true, false);
}

// The task's process has exited, so wait for the launcher to send its status. If none comes, the
// rank still counts as running while a child of the task holds a connection.
void TaskWatcher::await_status(Rank rank) {
  Process &process = processes_.at(rank);
  process.watch.reset();
  process.timer = loop_.after(timeouts::kExitStatus, [this, rank] {
    events_.is_connected(rank) ? await_status(rank) : events_.on_exit(rank, std::nullopt);
  });
}

}  // namespace muster::agent
