// Waits that the core has no part in, but that the hub must hear of like any other: a rank's wait
// on its own links, or in a foreign protocol's server.
#pragma once

#include <list>

#include "health/node_reporter.hpp"

namespace muster::health {

// Dropping it says that the wait is over.
using WaitHandle = std::unique_ptr<Cancellable>;

class WaitRegistry : NonCopyable {
 public:
  // Called at most once, under on-failure=continue. It may drop any vigil.
  using OnFailure = std::function<void(const Error &)>;

  // Make it after the reporter's other sources, since it adds ranks to their waits.
  WaitRegistry(step::Transport &transport, Reporter &reporter);

  WaitHandle add(Rank rank, const wire::WaitInfo &wait_info, OnFailure on_failure);
  // For a wait whose id others share, such as a round that the rank has not yet been entered in.
  WaitHandle add(Wait wait, OnFailure on_failure);

 private:
  class Registration;

  // Adds to `waits`, or to those in it that have the same id.
  void list_waits(Reporter::Waits &waits) const;
  void fail_wait(const WaitFailed &failed);

  Reporter &reporter_;
  std::list<Registration *> registrations_;
};

}  // namespace muster::health
