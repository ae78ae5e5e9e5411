// How every wait in the library sleeps: it can be interrupted, and it runs the process's errands.
#pragma once

#include <poll.h>

#include <atomic>
#include <optional>
#include <span>

#include "util/types.hpp"

namespace muster::client {

void set_interrupt_check(int (*check)(void *), void *context);

// Work that must go on whatever a thread waits for, since the library has no thread to do it: the
// rank that a barrier waits for may itself be waiting for this one's unfinished send.
class ProgressHook : NonCopyable {
 public:
  // Does what can be done at once, and says whether that was anything. Any thread may call it.
  virtual bool run() noexcept = 0;

 protected:
  ~ProgressHook() = default;

  // run() is called only between these two, and only while the errand is due.
  void register_hook();
  void unregister_hook();
  void set_pending(bool pending);

 private:
  friend class ProgressWait;

  std::atomic<bool> pending_ = false;
};

// One wait.
class ProgressWait {
 public:
  // The caller sees to `own` itself.
  explicit ProgressWait(const ProgressHook *own = nullptr) : own_(own) {}

  // Whether a wait must sleep here, and not in a system call of its own.
  static bool is_needed();

  // One poll(2), of at most `longest`. It may well return early, with nothing ready.
  bool sleep(std::span<pollfd> watched, std::optional<Duration> longest = std::nullopt);

  // For a wait that is not asleep. Like sleep(), it throws MUSTER_ERR_INTERRUPTED.
  void check_interrupt_if_due(Time now);

 private:
  std::optional<Duration> run_hooks(Time now);

  const ProgressHook *own_;
  Time last_check_{};
  Time last_progress_{};
};

}  // namespace muster::client
