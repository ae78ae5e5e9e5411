// How a rank waits on its links: it spins, then yields the processor, then sleeps. After a time
// without progress it reports the wait to the hub.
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

  // Call after any progress. It restarts the spinning and withdraws the report.
  void moved() {
    idle_since_ = {};
    if (report_) report_.reset();
  }

  // Spins or yields briefly, after which the caller tries again. False once the caller should sleep
  // instead.
  bool spin();

  // Sleeps until a descriptor in `watched` may be ready, or until `latest`. With an empty
  // `wait_info` the wait is not reported. Throws if the wait is interrupted, or can never end.
  void sleep(std::vector<pollfd> &watched, Time latest,
             const std::function<wire::WaitInfo()> &wait_info);

  // For a wait that has lost a link. If a rank in `wait_info.needs` has exited, the hub knows the
  // cause, and may end the step instead of answering. Returns the hub's verdict, or `error` if none
  // comes in time.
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
