// A step's hub, as its launcher sees it.
#pragma once

#include <sys/types.h>

#include "wire/launch.hpp"

namespace muster::launch {

class HubProcess {
 public:
  // Binds the port and makes the secret, so that both can be announced before the hub runs.
  HubProcess(const std::string &host, PortRange ports);

  uint16_t port() const { return port_; }
  const Bytes &secret() const { return secret_; }

  // Fills in the brief's secret.
  void start(wire::launch::HubConfig config);
  bool started() const { return pid_ > 0; }
  pid_t pid() const { return pid_; }

  // Turns readable when the hub wants the step to end, or has died.
  int control() const { return control_.get(); }
  // Blocks until then. Returns the exit code that the hub's verdict gives the step, if there is
  // one.
  std::optional<int> await_verdict();

  // Has the hub exit, by force if it is slow to. Another thread may be in await_verdict().
  void shut_down();

  struct Result {
    // Set if the hub ended the step.
    std::optional<int> exit_code;
    // Not empty if the hub itself came to harm.
    std::string trouble;
  };

  // Stops the hub and waits for it.
  Result stop();

 private:
  Fd listener_;
  uint16_t port_;
  Bytes secret_;
  Fd control_;
  pid_t pid_ = 0;
  std::optional<int> verdict_;
};

}  // namespace muster::launch
