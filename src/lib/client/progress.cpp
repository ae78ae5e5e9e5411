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

// Under fork_mutex(), since a forked child keeps the check.
std::atomic<int (*)(void *)> interrupt_check = nullptr;
void *interrupt_context = nullptr;

struct Duties {
  std::mutex errands_mutex;
  std::vector<Errand *> errands;
  std::atomic<int> due = 0;
};

Duties &duties() { return per_process<Duties>(); }

void check_for_interrupt() {
  if (interrupt_check == nullptr) return;
  std::unique_lock lock(fork_mutex());
  const auto check = interrupt_check.load();
  void *context = interrupt_context;
  lock.unlock();
  const Origin caller;
  if (check != nullptr && check(context) != 0) {
    fail(MUSTER_ERR_INTERRUPTED, "the wait was interrupted");
  }
  // The check may run any code, such as Python's signal handlers.
  caller.check_not_inherited("the wait");
}

}  // namespace

void set_interrupt_check(int (*check)(void *), void *context) {
  const std::lock_guard lock(fork_mutex());
  interrupt_check = check;
  interrupt_context = context;
}

void Errand::enlist() {
  const std::lock_guard lock(duties().errands_mutex);
  duties().errands.push_back(this);
}

void Errand::retire() {
  const std::lock_guard lock(duties().errands_mutex);
  std::erase(duties().errands, this);
  set_due(false);
}

void Errand::set_due(bool due) {
  if (due_ != due && due_.exchange(due) != due) duties().due += due ? 1 : -1;
}

bool Patience::has_duties() { return interrupt_check != nullptr || duties().due > 0; }

// Returns how soon they should be run again: the longer they have stood still, the later.
std::optional<Duration> Patience::run_errands(Time now) {
  if (duties().due == 0) return std::nullopt;
  if (last_errand_ == Time()) last_errand_ = now;
  bool any = false;
  const std::lock_guard lock(duties().errands_mutex);
  for (Errand *errand : duties().errands) {
    if (errand == own_ || !errand->due_) continue;
    any = true;
    if (errand->run()) last_errand_ = now;
  }
  if (!any) return std::nullopt;
  const auto still = std::chrono::floor<Duration>(now - last_errand_);
  return std::min((still + Duration(3)) / 4, timeouts::kLongestProgressPause);
}

void Patience::stay_alert(Time now) {
  if (last_check_ == Time()) last_check_ = now;
  if (now - last_check_ < timeouts::kInterruptCheck) return;
  last_check_ = now;
  check_for_interrupt();
}

bool Patience::sleep(std::span<pollfd> watched, std::optional<Duration> longest) {
  const Time now = Clock::now();
  stay_alert(now);
  constexpr Duration kLongest{INT_MAX};
  const Duration timeout =
      std::min({longest.value_or(kLongest), run_errands(now).value_or(kLongest),
                interrupt_check == nullptr ? kLongest : timeouts::kInterruptCheck, kLongest});
  const int ready =
      ::poll(watched.data(), watched.size(), std::max(static_cast<int>(timeout.count()), 0));
  if (ready >= 0) return ready > 0;
  if (errno != EINTR) fail_system("wait");
  check_for_interrupt();
  return false;
}

}  // namespace muster::client
