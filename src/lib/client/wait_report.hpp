// While a WaitReport lives, the hub knows that this rank is blocked outside the agent, for example
// on its links. The wait then gets the same verdicts and reports as a fence. A WaitReport costs a
// connection to the agent: make one only for a wait that has made no progress for
// timeouts::kReportDirectWaitAfter.
#pragma once

#include "lib/client/fork.hpp"
#include "util/timeouts.hpp"

namespace muster::client {

class WaitReport {
 public:
  // The ranks in `wait_info` are world ranks.
  WaitReport(const wire::local::Contact &contact, const wire::WaitInfo &wait_info);

  // Becomes readable when the hub finds that the wait can never end, unless the hub ends the step
  // instead.
  int socket() const { return connection_.socket(); }
  // Once socket() is readable: throws the hub's verdict.
  [[noreturn]] void throw_verdict();

 private:
  wire::local::Reply welcome_;
  PrivateConnection connection_;
};

}  // namespace muster::client
