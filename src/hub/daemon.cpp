#include "hub/daemon.hpp"

#include <unistd.h>

#include <csignal>

#include "proto/pmix/hub_relay.hpp"
#include "spawn/hub_family.hpp"
#include "spawn/hub_member.hpp"
#include "util/socket.hpp"
#include "util/timeouts.hpp"
#include "wire/frame.hpp"

namespace muster::hub {

Daemon::Daemon(const wire::launch::HubConfig &config, Fd listener, Fd control)
    : settings_(Settings::from(config.settings)),
      by_default_(config.by_default),
      knows_node_states_(config.knows_node_states),
      may_lack_plugin_(config.may_lack_plugin),
      srun_(config.under_srun ? ::getppid() : 0),
      control_(std::move(control)),
      control_watch_(loop_, control_.get(), [this] { read_control(); }),
      links_(loop_, std::move(listener), config.secret, config.node_count,
             {.on_closed = [this](NodeId node) { hub_.link_closed(node); },
              .on_reset = [this](NodeId node) { ask_about_agent(node); },
              .on_silence = [this](NodeId node,
                                   bool is_silent) { hub_.monitor().set_silent(node, is_silent); },
              .on_accept_error =
                  [this](const Error &error) {
                    // Tasks do not start before their nodes have joined.
                    if (!hub_.nodes().complete()) hub_.monitor().end(1, "the hub " + error.message);
                  }}),
      hub_(links_, *this, settings_, config.hosts),
      report_files_(config.report_files) {
  start_log(settings_.debug, "hub", muster::print_message);
  log_event("muster {} has started{}, with {}", MUSTER_VERSION,
            by_default_ ? " as the site's default" : "", settings_.text());
  control_watch_.want(true, false);
  pmix::relay_events(links_, hub_.nodes(), settings_);
  hub_.monitor().set_stack_source(
      [this](auto depth, auto done) { stacks_.take(depth, std::move(done)); });
  hub_.rpc().on(step::Method::command,
                [this](step::RpcServer::Caller caller, const step::RpcRequest &request) {
                  answer(wire::decode<wire::status::Request>(request.value),
                         [this, caller](const Error &error, View value) {
                           hub_.rpc().reply(caller, value, error);
                         });
                });
  if (config.origin) {
    parent_ = config.origin->parent;
    role_ = std::make_unique<spawn::Member>(loop_, links_, hub_, *config.origin);
  } else {
    role_ = std::make_unique<spawn::Family>(loop_, links_, hub_, settings_, config.under_srun);
  }
  hub_.monitor().on_status([this](wire::status::Step &status) { role_->add_to(status); });
  // Only an agent knows the step's name.
  hub_.nodes().on_join([this](const step::Join &join) { start_status_server(join.step); });
}

void Daemon::run() {
  if (const Error error = catch_error([&] { loop_.run(); })) {
    return print_message("the hub failed: " + error.message);
  }
  hub_.monitor().finish_step();
  mpi_ports_.finish();
  if (const int exit_code = role_->finish(); exit_code != 0 && !hub_.monitor().has_failure()) {
    hub_.monitor().end(exit_code, str_format("a spawned step has ended with code {}", exit_code));
  }
  for (const std::string &path : report_files_) {
    if (const Error error = catch_error([&] { replace_file(path, hub_.monitor().report()); }))
      print_message(error.message);
  }
}

void Daemon::ask_whether_down(const std::vector<std::string> &hosts) {
  if (knows_node_states_) ask(wire::launch::Question::is_down, hosts);
}

void Daemon::ask_whether_running(const std::vector<std::string> &hosts) {
  if (may_lack_plugin_) ask(wire::launch::Question::runs_tasks, hosts);
}

// Without Slurm all links are on the loopback interface, where only a death resets one.
void Daemon::ask_about_agent(NodeId node) {
  if (!knows_node_states_) return give_up(node, core::Hub::Loss::agent_gone);
  ask(wire::launch::Question::has_lost_agent, {hub_.nodes().roster().at(node).host},
      hub_.nodes().process(node));
}

void Daemon::ask(wire::launch::Question question, const std::vector<std::string> &hosts,
                 pid_t agent) {
  if (question_) return;
  question_ = question;
  std::ignore =
      send_all(control_.get(), wire::frame(wire::launch::HubRequest{0, hosts, question, agent}));
}

void Daemon::read_control() {
  using enum wire::launch::Question;
  const std::optional<Bytes> answer = wire::receive_frame(control_.get());
  if (!answer) return loop_.stop();
  const auto hosts = wire::decode<std::vector<std::string>>(*answer);
  const auto question = std::exchange(question_, std::nullopt);
  if (question == runs_tasks) return hub_.monitor().set_running(hosts);
  const wire::Roster &roster = hub_.nodes().roster();
  for (NodeId node = 0; node < roster.size(); ++node) {
    if (std::count(hosts.begin(), hosts.end(), roster[node].host) == 0) continue;
    give_up(node, question == is_down ? core::Hub::Loss::node_down : core::Hub::Loss::agent_gone);
  }
}

// The agent may have left while Slurm was being asked.
void Daemon::give_up(NodeId node, core::Hub::Loss loss) {
  if (links_.give_up(node)) hub_.link_closed(node, loss);
}

void Daemon::start_status_server(View step) {
  if (status_server_) return;
  status_server_.emplace(
      loop_, step, [this](const auto &request, const auto &reply) { answer(request, reply); });
}

void Daemon::answer(const wire::status::Request &request,
                    const health::StatusServer::Reply &reply) {
  if (request.is_for_status()) {
    hub_.monitor().report_status([reply](View status) { reply({}, status); });
  } else if (request.depth) {
    stacks_.take(*request.depth, [reply](const auto &groups) { reply({}, wire::encode(groups)); });
  } else {
    mpi_ports_.was_tried(request.tried_port);
    reply({}, {});
  }
}

void Daemon::print_message(const std::string &line) {
  const bool names_parent = !parent_.empty() && !line.starts_with(' ');
  muster::print_message(names_parent ? str_format("{} (in step {}, spawned by {})", line,
                                                  hub_.nodes().step(), parent_)
                                     : line);
}

// The launcher signals the tasks. Under Slurm that needs a reply from slurmctld. In case none
// comes, the hub later sends srun SIGTERM, which makes srun abandon the step without slurmctld.
void Daemon::end_step(int exit_code) {
  role_->on_verdict(exit_code);
  if (!send_all(control_.get(), wire::frame(wire::launch::HubRequest{exit_code}))) return;
  srun_timer_ = loop_.after(settings_.grace + timeouts::kKillThroughSlurm, [this] {
    if (srun_ != 0 && ::getppid() == srun_) ::kill(srun_, SIGTERM);
  });
}

}  // namespace muster::hub
