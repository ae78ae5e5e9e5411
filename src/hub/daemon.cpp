#include "hub/daemon.hpp"

#include <unistd.h>

#include <csignal>

#include "proto/pmix/hub_relay.hpp"
#include "util/socket.hpp"
#include "util/timeouts.hpp"
#include "wire/frame.hpp"

namespace muster::hub {

Daemon::Daemon(const wire::launch::HubConfig &config, Fd listener, Fd control)
    : settings_(Settings::from(config.settings)),
      by_default_(config.by_default),
      srun_(config.under_srun ? ::getppid() : 0),
      control_(std::move(control)),
      control_watch_(loop_, control_.get(), [this] { loop_.stop(); }),
      links_(
          loop_, std::move(listener), config.secret,
          {.on_closed = [this](NodeId node, const Error &error) { link_closed(node, error); },
           .on_accept_error =
               [this](const Error &error) { hub_.monitor().end(1, "the hub " + error.message); }}),
      hub_(links_, *this, settings_, config.hosts) {
  start_log(settings_.debug, "hub", muster::print_message);
  log_event("muster {} has started{}, with {}", MUSTER_VERSION,
            by_default_ ? " as the site's default" : "", settings_.text());
  control_watch_.want(true, false);
  pmix::relay_events(links_, hub_.nodes(), settings_);
  // Only an agent knows the step's name.
  hub_.nodes().on_join([this](const step::Join &join) { start_status_server(join.step); });
}

void Daemon::run() {
  if (const Error error = catch_error([&] { loop_.run(); })) {
    return hub_.monitor().end(1, "the hub failed: " + error.message);
  }
  hub_.monitor().finish_step();
}

void Daemon::link_closed(NodeId node, const Error &error) {
  using Loss = core::Hub::Loss;
  hub_.link_closed(node, error.code == MUSTER_ERR_TIMEOUT ? Loss::node_silent : Loss::agent_gone);
}

void Daemon::start_status_server(View step) {
  if (status_server_) return;
  status_server_.emplace(loop_, step, [this](const health::StatusServer::Reply &reply) {
    hub_.monitor().report_status([reply](View status) { reply({}, status); });
  });
}

void Daemon::print_message(const std::string &line) { muster::print_message(line); }

// The launcher signals the tasks. Under Slurm that needs a reply from slurmctld. In case none
// comes, the hub later sends srun SIGTERM, which makes srun abandon the step without slurmctld.
void Daemon::end_step(int exit_code) {
  if (!send_all(control_.get(), wire::frame(wire::launch::Terminate{exit_code}))) return;
  srun_timer_ = loop_.after(settings_.grace + timeouts::kKillThroughSlurm, [this] {
    if (srun_ != 0 && ::getppid() == srun_) ::kill(srun_, SIGTERM);
  });
}

}  // namespace muster::hub
