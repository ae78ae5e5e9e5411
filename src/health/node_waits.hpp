// Waits that are neither a round nor a fetch, but must be reported to the hub in the same way: a
// rank that is blocked on a direct link to another rank, or in a request of another protocol, such
// as PyTorch's store.
#pragma once

#include <list>

#include "health/node_reporter.hpp"

namespace muster::health {

// Destroying the handle ends the wait.
using WaitHandle = std::unique_ptr<Cancellable>;

class WaitRegistry : NonCopyable {
 public:
  // Called at most once, under on-failure=continue. The callback may destroy any WaitHandle.
  using OnFailure = std::function<void(const Error &)>;

  // Construct the registry after the reporter's other sources, because it adds ranks to their
  // waits.
  WaitRegistry(step::Transport &transport, Reporter &reporter);

  WaitHandle add(Rank rank, const wire::WaitInfo &wait_info, OnFailure on_failure);
  // For a wait whose id another source may report too, such as a round that the rank has not yet
  // been entered in.
  WaitHandle add(Wait wait, OnFailure on_failure);

 private:
  class Registration;

  // Appends the registered waits to `waits`, merging those that have the same id.
  void list_waits(Reporter::Waits &waits) const;
  void fail_wait(const WaitFailed &failed);

  Reporter &reporter_;
  std::list<Registration *> registrations_;
};

}  // namespace muster::health
