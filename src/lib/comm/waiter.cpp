#include "lib/comm/waiter.hpp"

#include <sched.h>

#include "util/timeouts.hpp"

namespace muster::comm {
namespace {

using namespace std::chrono_literals;

constexpr int kSpinsPerClockReading = 8;

// Whether this thread shares its core, perhaps with the very rank that it waits for.
thread_local bool oversubscribed = false;

void cpu_relax() {
#if defined __x86_64__
  __builtin_ia32_pause();
#elif defined __aarch64__
  asm volatile("yield");
#endif
}

}  // namespace

Clock::duration Waiter::idle_for(Time now) {
  if (idle_since_ == Time()) idle_since_ = now;
  return now - idle_since_;
}

bool Waiter::spin() {
  // Reading the clock takes longer than polling a shared-memory link.
  if (unclocked_spins_ > 0) {
    --unclocked_spins_;
    cpu_relax();
    return true;
  }
  const Time now = Clock::now();
  progress_.check_interrupt_if_due(now);
  const Clock::duration idle = idle_for(now);
  if (idle >= timeouts::kYield) return false;
  if (idle < timeouts::kSpin && !oversubscribed) {
    unclocked_spins_ = kSpinsPerClockReading;
  } else {
    ::sched_yield();
    oversubscribed = Clock::now() - now > timeouts::kIdleYield;
  }
  return true;
}

void Waiter::sleep(std::vector<pollfd> &watched, Time latest,
                   const std::function<wire::WaitInfo()> &wait_info) {
  const Time now = Clock::now();
  if (wait_info && !report_ && backend_.contact() != nullptr) {
    if (idle_for(now) >= timeouts::kReportDirectWaitAfter) {
      report_ = std::make_unique<client::WaitReport>(*backend_.contact(), wait_info());
    } else {
      latest = std::min(latest, idle_since_ + timeouts::kReportDirectWaitAfter);
    }
  }
  // poll() refuses more entries than the process may have descriptors.
  std::erase_if(watched, [](const pollfd &entry) { return entry.fd < 0; });
  if (report_) watched.push_back({report_->socket(), POLLIN, 0});
  progress_.sleep(watched, std::chrono::ceil<Duration>(std::max(latest, now) - now));
  if (report_ && watched.back().revents != 0) report_->throw_verdict();
}

Error Waiter::await_verdict(const wire::WaitInfo &wait_info, Error error) {
  if (error.code != MUSTER_ERR_LOST || backend_.contact() == nullptr) return error;
  const Time end = Clock::now() + timeouts::kVerdictAfterLostPeer;
  const Error verdict = catch_error([&] {
    report_ = std::make_unique<client::WaitReport>(*backend_.contact(), wait_info);
    for (std::vector<pollfd> none; Clock::now() < end; none.clear()) sleep(none, end, {});
  });
  report_.reset();
  return verdict.code == MUSTER_ERR_LOST ? verdict : error;
}

}  // namespace muster::comm
