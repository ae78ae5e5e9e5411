// Lets the step's hub know of a wait on the rank's own links, for as long as it lives, so that the
// wait gets the same verdicts and reports as a fence. It costs a connection to the agent: keep one
// only for a wait that has made no progress for timeouts::kReportDirectWaitAfter.
#pragma once

#include "lib/client/fork.hpp"
#include "util/timeouts.hpp"

namespace muster::client {

class WaitReport {
 public:
  // The subject's ranks are those of the world.
  WaitReport(const wire::local::Contact &contact, const wire::WaitInfo &wait_info);

  // Turns readable when the wait can never end, unless the hub ends the step instead.
  int socket() const { return connection_.socket(); }
  // Throws why.
  [[noreturn]] void throw_verdict();

 private:
  wire::local::Reply welcome_;
  PrivateConnection connection_;
};

}  // namespace muster::client
