#include "agent/startup.hpp"

#include "util/timeouts.hpp"

namespace muster::agent {
namespace {

using namespace wire::step;

}  // namespace

Startup::Startup(io::Loop &loop, NodeLinks &links, core::Node &node,
                 const wire::launch::AgentConfig &config, const Settings &settings, Events events)
    : loop_(loop),
      links_(links),
      node_(node),
      config_(config),
      settings_(settings),
      events_(std::move(events)) {}

// What goes wrong here is for the tasks to report, as the reason why they cannot run.
template <class Action>
void Startup::advance(Action action) {
  if (const Error error = catch_error(action)) finish(error);
}

void Startup::start() {
  advance([this] {
    selector_.emplace(loop_, links_, config_, settings_, links_.host());
    if (auto network = selector_->start(reserve_master_ports())) on_network(std::move(*network));
  });
  if (!finishing_)
    slow_start_timer_ = loop_.after(timeouts::kSlowStart, [this] { on_slow_start(); });
}

bool Startup::receive(const core::Message &message) {
  const auto *seek = std::get_if<ProbeRequest>(&message);
  const auto *selection = std::get_if<Selection>(&message);
  if (seek == nullptr && selection == nullptr) return false;
  has_heard_from_master_ = true;
  wait_handle_.reset();
  if (!selector_) return true;
  // A node that had no choice to make, and whose tasks run already, still has a say.
  if (seek != nullptr) selector_->probe_all(*seek);
  if (selection != nullptr && !finishing_ && !network_) {
    advance([&] { on_network(selector_->conclude(*selection)); });
  }
  return true;
}

uint16_t Startup::reserve_port() { return ports_.emplace_back(settings_.ports).number(); }

MasterPorts Startup::reserve_master_ports() {
  MasterPorts ports;
  if (!config_.entry.ranks.contains(0) || !settings_.exports_torch()) return ports;
  ports.torch = reserve_port();
  ports.jax = reserve_port();
  if (wants(Settings::kPaddle)) ports.paddle = reserve_port();
  return ports;
}

// The survey has a deadline of its own, so only an anchor that stays away needs reporting.
void Startup::on_slow_start() {
  events_.on_slow();
  if (has_heard_from_master_ || network_ || config_.entry.ranks.contains(0)) return;
  wait_handle_ =
      node_.wait_registry().add(config_.entry.ranks.front(), {"the launch", RankSet::below(1)},
                                [this](const Error &error) { finish(error); });
}

void Startup::on_network(NodeNetwork network) {
  network_ = std::move(network);
  links_.listen_at(network_->host);
  explain_missing_variables();
  start_frontends();
  wants(Settings::kPaddle) ? exchange_endpoints() : finish({});
}

// One for each foreign protocol that the step serves over TCP.
void Startup::start_frontends() {
  const bool replaces_torch_server = serves_torch_store();
  if (settings_.exports_torch()) torch_doors_.emplace(loop_, node_, links_, replaces_torch_server);
  if (wants(Settings::kVw)) {
    vw_.emplace(node_, links_, network_->host);
    vw_door_.emplace(loop_, dialect::vw::SpanningTreeServer::kLongestRequest,
                     [this](dialect::Caller &caller) {
                       return std::make_unique<dialect::vw::SpanningTreeServer>(*vw_, caller);
                     });
  }
}

bool Startup::serves_torch_store() {
  if (!settings_.torch_store) return false;
  View reason;
  if (config_.user_value("MASTER_ADDR")) reason = "MASTER_ADDR is set already";
  if (config_.user_value("MASTER_PORT")) reason = "MASTER_PORT is set already";
  if (contradicting_variable(config_)) reason = "the rank variables are your own";
  if (!settings_.exports_torch()) reason = "the setting env leaves out torch";
  if (!reason.empty() && config_.entry.ranks.contains(0)) {
    links_.send(kHub, Notice{str_format("torch-store=on is ignored, because {}", reason)});
  }
  return reason.empty();
}

// Paddle gives every rank a port of its own, and the list of them all.
void Startup::exchange_endpoints() {
  const auto on_outcome = [this](const core::RoundResult &outcome) {
    if (finishing_) return;
    wire::for_each<wire::Part>(outcome.parts(), [this](const wire::Part &part) {
      paddle_endpoints_.emplace_back(part.bytes);
    });
    finish(outcome.error());
  };
  node_.duplicate_world(kPaddleGroup);
  for (const Rank rank : config_.entry.ranks.list()) {
    const Address endpoint{network_->host, reserve_port()};
    node_.allgather().enter(kPaddleGroup, rank, {wire::Operation::peer_addresses}, endpoint.text(),
                            on_outcome);
  }
}

void Startup::finish(const Error &error) {
  if (std::exchange(finishing_, true)) return;
  slow_start_timer_.reset();
  // Later, because a collective's callback must not lead back into the node.
  loop_.post([this, error] {
    done_ = true;
    events_.on_done(error);
  });
}

void Startup::exited(Rank rank, std::optional<int> status) {
  if (torch_doors_) torch_doors_->exited(rank, status);
}

void Startup::explain_missing_variables() {
  using namespace wire::launch;
  if (!settings_.exports_torch() || !config_.entry.ranks.contains(0)) return;
  if (config_.has(kNotRanks | kShellOnTerminal)) return;
  if (config_.has(kMayRunLauncher)) {
    links_.send(kHub, Notice{"the task runs mpirun or mpiexec, whose ranks would inherit muster's "
                             "variables, so it gets none"});
  } else if (const auto variable = contradicting_variable(config_)) {
    links_.send(kHub,
                Notice{str_format("{} does not fit this step of {} on {}, so RANK, WORLD_SIZE and "
                                  "the other rank variables are left as they are",
                                  *variable, counted(config_.size, "task"),
                                  counted(config_.node_count, "node"))});
  }
}

void Startup::add_variables(wire::local::Variables &variables, const TaskPlace &task) const {
  if (config_.has(wire::launch::kShellOnTerminal)) return;
  // First, so that its address and port win over rank 0's.
  if (torch_doors_) torch_doors_->add_variables(variables, task.rank);
  if (settings_.exports_torch()) add_torch(variables, task, config_, *network_);
  if (wants(Settings::kPaddle)) add_paddle(variables, task, config_, *network_, paddle_endpoints_);
  if (vw_door_) add_vw(variables, task.rank, config_, vw_door_->port());
}

}  // namespace muster::agent
