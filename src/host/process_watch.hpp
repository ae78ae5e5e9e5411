// Watches processes that are not the agent's children, such as a program behind a shell.
#pragma once

#include "health/node_ranks.hpp"
#include "io/loop.hpp"

namespace muster::host {

class ProcessWatcher : NonCopyable {
 public:
  // `exit_events` is from launch::subscribe_to_exits(), and may be empty.
  ProcessWatcher(io::Loop &loop, Fd exit_events);

  // Null if the process is gone, or the kernel has no pidfd. `on_end` runs once, and may destroy
  // the result.
  std::unique_ptr<health::Process> watch(pid_t pid, std::function<void()> on_end);

 private:
  class Watched;

  void read_exit_events();

  io::Loop &loop_;
  Fd exit_events_;
  std::optional<io::Watch> events_watch_;
  std::multimap<pid_t, Watched *> watched_;
};

}  // namespace muster::host
