// The progress engine. Every wait in the library sleeps through a ProgressWait, which can be
// interrupted and runs the process's progress hooks.
#pragma once

#include <poll.h>

#include <atomic>
#include <optional>
#include <span>

#include "util/types.hpp"

namespace muster::client {

void set_interrupt_check(int (*check)(void *), void *context);

// Work that must progress whatever a thread is waiting for, since the library has no progress
// thread. For example, the rank that a barrier waits for may be waiting for this rank's unfinished
// send.
class ProgressHook : NonCopyable {
 public:
  // Does what it can without blocking, and returns whether it made progress. Any thread may call
  // it.
  virtual bool run() noexcept = 0;

 protected:
  ~ProgressHook() = default;

  // run() is called only while the hook is registered and has pending work.
  void register_hook();
  void unregister_hook();
  void set_pending(bool pending);

 private:
  friend class ProgressWait;

  std::atomic<bool> pending_ = false;
};

// The state of one blocking wait.
class ProgressWait {
 public:
  // The hook `own` is not run, because the caller advances that work itself.
  explicit ProgressWait(const ProgressHook *own = nullptr) : own_(own) {}

  // True if there is an interrupt check or pending work. A wait must then use sleep(), and not
  // block in a system call of its own.
  static bool is_needed();

  // Runs the hooks, and then one poll(2) of at most `longest`. Returns whether a descriptor is
  // ready, and may return false early.
  bool sleep(std::span<pollfd> watched, std::optional<Duration> longest = std::nullopt);

  // For a wait that is spinning. Like sleep(), it may throw MUSTER_ERR_INTERRUPTED.
  void check_interrupt_if_due(Time now);

 private:
  std::optional<Duration> run_hooks(Time now);

  const ProgressHook *own_;
  Time last_check_{};
  Time last_progress_{};
};

}  // namespace muster::client
