// How a rank waits on its links. It spins, then gives way to other processes, then sleeps; and once
// nothing has moved for a while, it tells the hub whom it waits for.
#pragma once

#include <functional>

#include "lib/client/backend.hpp"
#include "lib/client/progress.hpp"
#include "lib/client/wait_report.hpp"

namespace muster::comm {

class Waiter {
 public:
  explicit Waiter(const client::Backend &backend, const client::ProgressHook *own = nullptr)
      : backend_(backend), progress_(own) {}

  void moved() {
    idle_since_ = {};
    if (report_) report_.reset();
  }

  // Lets a moment pass, after which the caller tries again. False once it should sleep instead.
  bool spin();

  // Until something in `watched` may be ready, and not past `latest`. With no `subject` the hub is
  // not told. Throws if the wait is interrupted, or can never end.
  void sleep(std::vector<pollfd> &watched, Time latest,
             const std::function<wire::WaitInfo()> &wait_info);

  // For a wait that has lost a link. The hub knows why, if a rank in `subject.needs` has ended, and
  // may end the step instead of answering. Without its word this returns `fault`.
  Error await_verdict(const wire::WaitInfo &wait_info, Error error);

 private:
  Clock::duration idle_for(Time now);

  const client::Backend &backend_;
  client::ProgressWait progress_;
  Time idle_since_{};
  int unclocked_spins_ = 0;
  std::unique_ptr<client::WaitReport> report_;
};

}  // namespace muster::comm
