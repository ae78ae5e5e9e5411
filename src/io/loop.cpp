#include "io/loop.hpp"

#include <algorithm>

#include "base/failure.hpp"

namespace muster::io {

class Loop::Timer : public Scheduled {
 public:
  Timer(Timers &timers, Time due, std::function<void()> action)
      : timers_(timers), entry_(timers.emplace(due, this)), action_(std::move(action)) {}
  ~Timer() override { cancel(); }

  void fire() {
    cancel();
    std::exchange(action_, nullptr)();
  }

 private:
  void cancel() {
    if (entry_ != timers_.end()) timers_.erase(std::exchange(entry_, timers_.end()));
  }

  Timers &timers_;
  Timers::iterator entry_;
  std::function<void()> action_;
};

Loop::Loop() : epoll_(Fd::checked(::epoll_create1(EPOLL_CLOEXEC), "make an event loop")) {}

// Retired objects may still hold watches and alarms.
Loop::~Loop() { posted_.clear(); }

Alarm Loop::after(Duration delay, std::function<void()> action) {
  return std::make_unique<Timer>(timers_, Clock::now() + delay, std::move(action));
}

void Loop::run() {
  running_ = true;
  for (int timeout = run_due(); running_; timeout = run_due()) {
    const int count =
        ::epoll_wait(epoll_.get(), events_.data(), static_cast<int>(events_.size()), timeout);
    if (count < 0 && errno != EINTR) fail_system("wait for events");
    ready_ = std::span(events_).first(static_cast<size_t>(std::max(count, 0)));
    for (const epoll_event &event : ready_) dispatch(event);
    ready_ = {};
  }
}

// Returns how long the loop may then sleep, in milliseconds, or -1 for ever.
int Loop::run_due() {
  constexpr Duration kLongestSleep = std::chrono::hours(24);
  const Time now = timers_.empty() ? Time() : Clock::now();
  while (!timers_.empty() && timers_.begin()->first <= now) timers_.begin()->second->fire();
  if (!posted_.empty()) {
    for (const auto &action : std::exchange(posted_, {})) action();
    return 0;
  }
  if (timers_.empty()) return -1;
  const auto left = std::chrono::ceil<Duration>(timers_.begin()->first - now);
  return static_cast<int>(std::min(left, kLongestSleep).count());
}

// The event is read anew before each call, since a watch that goes erases itself from it.
void Loop::dispatch(const epoll_event &event) {
  const auto due = [&](uint32_t side) {
    const auto *watch = static_cast<const Watch *>(event.data.ptr);
    const bool ready = (event.events & (side | EPOLLERR | EPOLLHUP)) != 0;
    return watch != nullptr && ready && (watch->wanted_ & side) != 0 ? watch : nullptr;
  };
  if (event.data.ptr != nullptr && (event.events & EPOLLRDHUP) != 0) {
    // The last data and the end of the stream can come as one arrival, and take two reads.
    auto &watch = *static_cast<Watch *>(event.data.ptr);
    watch.mode_ = 0;
    watch.look_again();
  }
  if (const Watch *watch = due(EPOLLIN)) watch->on_readable_();
  if (const Watch *watch = due(EPOLLOUT)) watch->on_writable_();
}

Watch::~Watch() {
  if (wanted_ != 0) ::epoll_ctl(loop_.epoll_.get(), EPOLL_CTL_DEL, fd_, nullptr);
  for (epoll_event &event : loop_.ready_) {
    if (event.data.ptr == this) event.data.ptr = nullptr;
  }
}

void Watch::want(bool reading, bool writing) {
  const uint32_t before =
      std::exchange(wanted_, (reading ? EPOLLIN : 0U) | (writing ? EPOLLOUT : 0U));
  if (wanted_ == before) return;
  // Left in the set, a descriptor would report its hang-up without end.
  if (wanted_ == 0) return control(EPOLL_CTL_DEL);
  control(before == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD);
}

void Watch::look_again() {
  if (wanted_ != 0) control(EPOLL_CTL_MOD);
}

void Watch::control(int change) {
  epoll_event event{wanted_ | mode_, {this}};
  if (::epoll_ctl(loop_.epoll_.get(), change, fd_, &event) != 0) fail_system("watch a descriptor");
}

}  // namespace muster::io
