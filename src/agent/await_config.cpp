#include "agent/await_config.hpp"

#include <poll.h>
#include <unistd.h>

#include "overlay/link.hpp"
#include "step/messages.hpp"
#include "step/transport.hpp"
#include "util/log.hpp"
#include "util/timeouts.hpp"
#include "wire/rendezvous.hpp"

namespace muster::agent {
namespace {

// Returns when the hub has closed the connection, or the configuration has come.
void tell_hub(const wire::launch::AgentStart &start, bool has_failed) {
  log_if_fails("tell the hub that the node is starting", [&] {
    const auto rendezvous = wire::Rendezvous::parse(start.rendezvous);
    io::Loop loop;
    overlay::Link link(loop, Address{start.hub_host, rendezvous.port}, rendezvous.secret,
                       {.on_message = [](View) {},
                        .on_closed = [&](const Error &) { loop.stop(); },
                        .on_trusted = [] {}});
    link.send(share(step::Message(step::Starting{start.host, has_failed}).encode()));
    io::Watch input(loop, STDIN_FILENO, [&] { loop.stop(); });
    if (!has_failed) input.want(true, false);
    loop.run();
  });
}

}  // namespace

std::optional<wire::launch::AgentConfig> await_config(const wire::launch::AgentStart &start) {
  if (!wait_ready(STDIN_FILENO, POLLIN, timeouts::kSlowStart)) tell_hub(start, false);
  const Bytes config = read_all(STDIN_FILENO);
  if (!config.empty()) return wire::decode<wire::launch::AgentConfig>(config);
  tell_hub(start, true);
  return std::nullopt;
}

}  // namespace muster::agent
