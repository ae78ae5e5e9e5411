#include "launch/hub_process.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <csignal>

#include "process/spawn.hpp"
#include "util/socket.hpp"
#include "util/timeouts.hpp"
#include "util/wait_status.hpp"
#include "wire/frame.hpp"
#include "wire/launch.hpp"

namespace muster::launch {

HubProcess::HubProcess(const std::string &host, PortRange ports)
    : listener_(listen_tcp(host, ports)),
      port_(local_address(listener_.get()).port),
      secret_(random_bytes(wire::launch::kSecretSize)) {}

void HubProcess::start(wire::launch::HubConfig config) {
  auto [mine, theirs] = socket_pair();
  config.secret = secret_;
  pid_ = process::spawn({.program = "muster-hub",
                         .config = wire::encode(config),
                         .listener = listener_.get(),
                         .control = theirs.get(),
                         .keeps_output = true});
  control_ = std::move(mine);
}

std::optional<int> HubProcess::await_verdict(const Answer &answer) {
  while (!verdict_) {
    const auto frame = wire::receive_frame(control_.get());
    if (!frame) break;
    const auto request = wire::decode<wire::launch::HubRequest>(*frame);
    if (request.hosts.empty()) {
      verdict_ = request.exit_code;
    } else if (answer) {
      std::ignore = send_all(control_.get(), wire::frame(answer(request)));
    }
  }
  return verdict_;
}

// Any answer that is not muster's handshake will do. A mere refusal could be a firewall's.
void HubProcess::turn_agents_away() const {
  for (pollfd listener{listener_.get(), POLLIN, 0}; ::poll(&listener, 1, -1) > 0;) {
    const Fd agent(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!agent && errno != EAGAIN && errno != ECONNABORTED) return;
    if (agent) send_some(agent.get(), "no hub", {}, -1, MSG_DONTWAIT);
  }
}

// close() would not be enough: srun forks a helper that holds a copy of these descriptors.
void HubProcess::shut_down() {
  ::shutdown(control_.get(), SHUT_WR);
  if (!wait_ready(control_.get(), POLLRDHUP, timeouts::kHubExit)) ::kill(pid_, SIGKILL);
  ::shutdown(listener_.get(), SHUT_RDWR);
}

HubProcess::Result HubProcess::stop() {
  if (!started()) return {};
  shut_down();
  Result result{await_verdict(), {}};
  if (const int status = process::reap(std::exchange(pid_, 0)); status != 0) {
    result.error = "the step's hub " + describe_status(status);
  }
  return result;
}

}  // namespace muster::launch
