// Detects the exit of the node's tasks. Normally the launcher sends each exit status. As a
// fallback, the watcher has a pidfd for each task.
#pragma once

#include <map>
#include <vector>

#include "io/stream.hpp"

namespace muster::agent {

class TaskWatcher : io::Stream::Handler {
 public:
  struct Events {
    std::function<void(Rank, std::optional<int> status)> on_exit;
    std::function<bool(Rank)> is_connected;
    std::function<void()> on_launcher_gone;
  };

  TaskWatcher(io::Loop &loop, Fd control, std::vector<Rank> ranks, Events events);

  void watch(Rank rank, pid_t pid);
  // 0 for a task that is not being watched.
  pid_t pid_of(Rank rank) const;

  // A heartbeat. The launcher delays the end of the step until this agent exits, but only while
  // heartbeats arrive.
  void still_busy() { control_.write("."); }

 private:
  struct Process {
    pid_t pid = 0;
    Fd handle;
    std::optional<io::Watch> watch;
    Timer timer;
  };

  void on_progress() override;
  void on_closed(int /*error*/) override { events_.on_launcher_gone(); }
  void open_handle(Rank rank, pid_t pid);
  void await_status(Rank rank);

  io::Loop &loop_;
  std::vector<Rank> ranks_;
  Events events_;
  std::map<Rank, Process> processes_;
  io::Stream control_;
};

}  // namespace muster::agent
