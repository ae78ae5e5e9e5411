// A step's hub, as its launcher sees it.
#pragma once

#include <sys/types.h>

#include "base/settings.hpp"

namespace muster::launch {

class HubProcess {
 public:
  // Binds the port and makes the secret, so that both can be announced before the hub runs.
  HubProcess(const std::string &host, PortRange ports);

  uint16_t port() const { return port_; }
  const Bytes &secret() const { return secret_; }

  void start(const Settings &settings, bool signal_parent, std::vector<std::string> hosts = {});
  bool started() const { return pid_ > 0; }
  pid_t pid() const { return pid_; }

  // Turns readable when the hub wants the step to end, or has died.
  int control() const { return control_.get(); }

  struct Farewell {
    // Set if the hub ended the step.
    std::optional<int> exit_code;
    // Not empty if the hub itself came to harm.
    std::string trouble;
  };

  // Stops the hub and waits for it.
  Farewell stop();

 private:
  Fd listener_;
  uint16_t port_;
  Bytes secret_;
  Fd control_;
  pid_t pid_ = 0;
};

}  // namespace muster::launch
