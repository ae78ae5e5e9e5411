#include "launch/hub_process.hpp"

#include <sys/socket.h>

#include "base/socket.hpp"
#include "base/status.hpp"
#include "launch/spawn.hpp"
#include "wire/frame.hpp"
#include "wire/launch.hpp"

namespace muster::launch {

HubProcess::HubProcess(const std::string &host, PortRange ports)
    : listener_(listen_tcp(host, ports)),
      port_(local_address(listener_.get()).port),
      secret_(random_bytes(wire::launch::kSecretSize)) {}

void HubProcess::start(const Settings &settings, bool signal_parent,
                       std::vector<std::string> hosts) {
  auto [mine, theirs] = socket_pair();
  const wire::launch::HubBrief brief{.secret = secret_,
                                     .settings = settings.text(),
                                     .signal_parent = signal_parent,
                                     .hosts = std::move(hosts)};
  pid_ = spawn({.program = "muster-hub",
                .brief = wire::encode(brief),
                .listener = listener_.get(),
                .control = theirs.get(),
                .keeps_stderr = true});
  control_ = std::move(mine);
  listener_.reset();
}

HubProcess::Farewell HubProcess::stop() {
  Farewell farewell;
  if (!started()) return farewell;
  // Closing would not do: srun forks a helper that holds a copy of this descriptor.
  ::shutdown(control_.get(), SHUT_WR);
  if (const auto ending = wire::receive_frame(control_.get())) {
    farewell.exit_code = wire::decode<wire::launch::Ending>(*ending).exit_code;
  }
  if (const int status = reap(std::exchange(pid_, 0)); status != 0) {
    farewell.trouble = "the step's hub " + describe_status(status);
  }
  return farewell;
}

}  // namespace muster::launch
