#include "lib/comm/waiter.hpp"

#include <sched.h>

#include "util/timeouts.hpp"

namespace muster::comm {
namespace {

using namespace std::chrono_literals;

constexpr int kSpinsPerClockReading = 8;

// Whether this thread shares its core, perhaps with the very rank that it waits for.
thread_local bool crowded = false;

void relax() {
#if defined __x86_64__
  __builtin_ia32_pause();
#elif defined __aarch64__
  asm volatile("yield");
#endif
}

}  // namespace

Clock::duration Waiter::still_for(Time now) {
  if (still_since_ == Time()) still_since_ = now;
  return now - still_since_;
}

bool Waiter::spin() {
  // Reading the clock takes longer than looking at a link in memory.
  if (unclocked_spins_ > 0) {
    --unclocked_spins_;
    relax();
    return true;
  }
  const Time now = Clock::now();
  patience_.stay_alert(now);
  const Clock::duration still = still_for(now);
  if (still >= timeouts::kYield) return false;
  if (still < timeouts::kSpin && !crowded) {
    unclocked_spins_ = kSpinsPerClockReading;
  } else {
    ::sched_yield();
    crowded = Clock::now() - now > timeouts::kIdleYield;
  }
  return true;
}

void Waiter::sleep(std::vector<pollfd> &watched, Time latest,
                   const std::function<wire::WaitInfo()> &wait_info) {
  const Time now = Clock::now();
  if (wait_info && !vigil_ && backend_.contact() != nullptr) {
    if (still_for(now) >= timeouts::kReportDirectWaitAfter) {
      vigil_ = std::make_unique<client::Vigil>(*backend_.contact(), wait_info());
    } else {
      latest = std::min(latest, still_since_ + timeouts::kReportDirectWaitAfter);
    }
  }
  // poll() refuses more entries than the process may have descriptors.
  std::erase_if(watched, [](const pollfd &entry) { return entry.fd < 0; });
  if (vigil_) watched.push_back({vigil_->socket(), POLLIN, 0});
  patience_.sleep(watched, std::chrono::ceil<Duration>(std::max(latest, now) - now));
  if (vigil_ && watched.back().revents != 0) vigil_->give_up();
}

Error Waiter::inquire(const wire::WaitInfo &wait_info, Error error) {
  if (error.code != MUSTER_ERR_LOST || backend_.contact() == nullptr) return error;
  const Time end = Clock::now() + timeouts::kVerdictAfterLostPeer;
  const Error verdict = catch_error([&] {
    vigil_ = std::make_unique<client::Vigil>(*backend_.contact(), wait_info);
    for (std::vector<pollfd> none; Clock::now() < end; none.clear()) sleep(none, end, {});
  });
  vigil_.reset();
  return verdict.code == MUSTER_ERR_LOST ? verdict : error;
}

}  // namespace muster::comm
