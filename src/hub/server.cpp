#include "hub/server.hpp"

#include <unistd.h>

#include <csignal>

#include "util/socket.hpp"
#include "util/timeouts.hpp"
#include "wire/frame.hpp"

namespace muster::hub {

Server::Server(const wire::launch::HubConfig &config, Fd listener, Fd control)
    : settings_(Settings::from(config.settings)),
      by_default_(config.by_default),
      srun_(config.under_srun ? ::getppid() : 0),
      control_(std::move(control)),
      control_watch_(loop_, control_.get(), [this] { loop_.stop(); }),
      hub_(*this, *this, settings_, config.hosts),
      acceptor_(
          loop_, std::move(listener), config.secret,
          [this](std::unique_ptr<io::Link> link) { admit(std::move(link)); },
          [this](const Error &error) { hub_.end(1, "the hub " + error.message); }) {
  control_watch_.want(true, false);
}

void Server::run() {
  if (const Error error = catch_error([&] { loop_.run(); })) {
    hub_.end(1, "the hub failed: " + error.message);
    return;
  }
  hub_.finish_step();
}

void Server::admit(std::unique_ptr<io::Link> link) {
  const auto caller = callers_.insert(callers_.end(), {std::move(link), std::nullopt});
  caller->link->set_events(
      {.on_message = [this, caller](View bytes) { receive(*caller, bytes); },
       .on_closed = [this, caller](const Error &why) { closed(caller, why); }});
}

void Server::receive(Caller &caller, View bytes) {
  const auto message = wire::decode_if_known<core::Message>(bytes);
  if (!message) return;
  if (!caller.node) {
    const auto *join = std::get_if<wire::step::Join>(&*message);
    if (join == nullptr) fail(MUSTER_ERR_PROTOCOL, "an agent spoke before it had joined");
    caller.node = join->node;
    links_.emplace(join->node, caller.link.get());
    if (!status_server_) start_status_server(join->step);
  }
  hub_.receive(*caller.node, *message);
}

void Server::start_status_server(View step) {
  status_server_.emplace(loop_, step, [this](const io::StatusServer::Reply &reply) {
    hub_.report_status([reply](View status) { reply({}, status); });
  });
}

void Server::closed(Callers::iterator caller, const Error &why) {
  using Loss = core::ReportStore::Loss;
  if (caller->node) {
    links_.erase(*caller->node);
    hub_.link_closed(*caller->node,
                     why.code == MUSTER_ERR_TIMEOUT ? Loss::node_silent : Loss::agent_gone);
  }
  loop_.retire(std::move(caller->link));
  callers_.erase(caller);
}

void Server::multicast(std::span<const NodeId> to, const core::Message &message) {
  if (to.empty()) return;
  const SharedBytes bytes = share(wire::encode(message));
  for (const NodeId node : to) {
    if (const auto link = links_.find(node); link != links_.end()) link->second->send(bytes);
  }
}

Timer Server::after(Duration delay, std::function<void()> action) {
  return loop_.after(delay, std::move(action));
}

void Server::print_message(const std::string &line) { muster::print_message(line); }

// The launcher signals the tasks. Under Slurm that takes an answer from slurmctld, whereas SIGTERM
// makes srun give the step up even without one.
void Server::end_step(int exit_code) {
  if (!send_all(control_.get(), wire::frame(wire::launch::Terminate{exit_code}))) return;
  last_resort_ = loop_.after(settings_.grace + timeouts::kKillThroughSlurm, [this] {
    if (srun_ != 0 && ::getppid() == srun_) ::kill(srun_, SIGTERM);
  });
}

}  // namespace muster::hub
