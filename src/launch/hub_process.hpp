// A step's hub, as its launcher sees it.
#pragma once

#include <sys/types.h>

#include <functional>

#include "wire/launch.hpp"

namespace muster::launch {

class HubProcess {
 public:
  // Binds the port and makes the secret, so that both can be announced before the hub runs.
  HubProcess(const std::string &host, PortRange ports);

  uint16_t port() const { return port_; }
  const Bytes &secret() const { return secret_; }

  // Starts the hub, after filling in `config.secret`.
  void start(wire::launch::HubConfig config);
  bool started() const { return pid_ > 0; }
  pid_t pid() const { return pid_; }

  // The control socket. It becomes readable when the hub wants the step to end, or has died.
  int control() const { return control_.get(); }
  // Blocks until control() is readable. Returns the exit code that the hub's verdict gives the
  // step, if there is one.
  // `answer` answers the hub's questions meanwhile.
  using Answer = std::function<std::vector<std::string>(const wire::launch::HubRequest &)>;
  std::optional<int> await_verdict(const Answer &answer = {});

  // Once the hub has died: shows that to each agent that dials it. Blocks until shut_down().
  void turn_agents_away() const;

  // Tells the hub to exit, kills it after timeouts::kHubExit, and closes its port. Another thread
  // may be in await_verdict() or turn_agents_away().
  void shut_down();

  struct Result {
    // Set if the hub ended the step.
    std::optional<int> exit_code;
    // An error message if the hub itself failed or was killed, and otherwise empty.
    std::string error;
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
