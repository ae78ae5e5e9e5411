// What /proc says about a process or a thread. Whatever cannot be read is empty.
#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "util/types.hpp"

namespace muster::proc {

Bytes read(pid_t process, View file);

// The same as read(), for the thread with this id.
Bytes read_thread(pid_t thread, View file);

std::vector<pid_t> all();

// Those of all its threads.
std::vector<pid_t> children(pid_t process);

// The process, and those that descend from it by their parents' main threads, the nearest first.
std::vector<pid_t> tree(pid_t root);

std::string variable(pid_t process, View name);

// The processes that have this variable.
std::vector<pid_t> with_variable(View name, View value);

struct Stat {
  explicit Stat(pid_t process);

  std::string name;
  char state = '?';
  uint32_t threads = 0;
  // Of all threads.
  Duration cpu_time{};
};

// Tells whether a process is idle, which means that it uses under a tenth of a CPU.
class IdleMeter {
 public:
  explicit IdleMeter(pid_t process) : process_(process), cpu_time_(Stat(process).cpu_time) {}

  // For the time since the last answer. Nothing until that is at least `interval`. A process that
  // has ended is not idle.
  std::optional<bool> was_idle(Duration interval);

 private:
  pid_t process_;
  Duration cpu_time_;
  Time measured_at_ = Clock::now();
};

}  // namespace muster::proc
