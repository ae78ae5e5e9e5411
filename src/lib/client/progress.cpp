#include "lib/client/progress.hpp"

#include <algorithm>
#include <climits>
#include <mutex>
#include <vector>

#include "lib/client/fork.hpp"
#include "util/error.hpp"
#include "util/timeouts.hpp"

namespace muster::client {
namespace {

// Guarded by fork_mutex(), since a forked child inherits the check.
std::atomic<int (*)(void *)> interrupt_check = nullptr;
void *interrupt_context = nullptr;

struct ProgressEngine {
  std::mutex hooks_mutex;
  std::vector<ProgressHook *> hooks;
  std::atomic<int> pending = 0;
};

ProgressEngine &engine() { return per_process<ProgressEngine>(); }

void check_for_interrupt() {
  if (interrupt_check == nullptr) return;
  std::unique_lock lock(fork_mutex());
  const auto check = interrupt_check.load();
  void *context = interrupt_context;
  lock.unlock();
  const OwnerProcess caller;
  if (check != nullptr && check(context) != 0) {
    fail(MUSTER_ERR_INTERRUPTED, "the wait was interrupted");
  }
  // The check may have forked: it can run any code, such as Python's signal handlers.
  caller.check_not_inherited("the wait");
}

}  // namespace

void set_interrupt_check(int (*check)(void *), void *context) {
  const std::lock_guard lock(fork_mutex());
  interrupt_check = check;
  interrupt_context = context;
}

void ProgressHook::register_hook() {
  const std::lock_guard lock(engine().hooks_mutex);
  engine().hooks.push_back(this);
}

void ProgressHook::unregister_hook() {
  const std::lock_guard lock(engine().hooks_mutex);
  std::erase(engine().hooks, this);
  set_pending(false);
}

void ProgressHook::set_pending(bool pending) {
  if (pending_ != pending && pending_.exchange(pending) != pending)
    engine().pending += pending ? 1 : -1;
}

bool ProgressWait::is_needed() { return interrupt_check != nullptr || engine().pending > 0; }

// Returns how soon to run the hooks again, if any has pending work. The interval grows with the
// time since they last made progress.
std::optional<Duration> ProgressWait::run_hooks(Time now) {
  if (engine().pending == 0) return std::nullopt;
  if (last_progress_ == Time()) last_progress_ = now;
  bool any = false;
  const std::lock_guard lock(engine().hooks_mutex);
  for (ProgressHook *hook : engine().hooks) {
    if (hook == own_ || !hook->pending_) continue;
    any = true;
    if (hook->run()) last_progress_ = now;
  }
  if (!any) return std::nullopt;
  const auto idle = std::chrono::floor<Duration>(now - last_progress_);
  return std::min((idle + Duration(3)) / 4, timeouts::kLongestProgressPause);
}

void ProgressWait::check_interrupt_if_due(Time now) {
  if (last_check_ == Time()) last_check_ = now;
  if (now - last_check_ < timeouts::kInterruptCheck) return;
  last_check_ = now;
  check_for_interrupt();
}

bool ProgressWait::sleep(std::span<pollfd> watched, std::optional<Duration> longest) {
  const Time now = Clock::now();
  check_interrupt_if_due(now);
  constexpr Duration kLongest{INT_MAX};
  const Duration timeout =
      std::min({longest.value_or(kLongest), run_hooks(now).value_or(kLongest),
                interrupt_check == nullptr ? kLongest : timeouts::kInterruptCheck, kLongest});
  const int ready =
      ::poll(watched.data(), watched.size(), std::max(static_cast<int>(timeout.count()), 0));
  if (ready >= 0) return ready > 0;
  if (errno != EINTR) fail_system("wait");
  check_for_interrupt();
  return false;
}

}  // namespace muster::client
