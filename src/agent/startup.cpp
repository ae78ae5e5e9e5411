#include "agent/startup.hpp"

#include "util/timeouts.hpp"

namespace muster::agent {

Startup::Startup(io::Loop &loop, overlay::NodeLinks &links, core::Node &node,
                 stacks::Sampler &sampler, const wire::launch::AgentConfig &config,
                 const Settings &settings, Events events)
    : loop_(loop),
      links_(links),
      node_(node),
      sampler_(sampler),
      config_(config),
      settings_(settings),
      events_(std::move(events)) {
  links.on<netselect::ProbeRequest>([this](NodeId, const netselect::ProbeRequest &request) {
    on_master_seen();
    // A node with only one address may already be running its tasks, but still takes part in
    // probing.
    if (selector_) selector_->probe_all(request);
  });
  links.on<netselect::Selection>([this](NodeId, const netselect::Selection &selection) {
    on_master_seen();
    if (!selector_ || finishing_ || network_) return;
    advance([&] { on_network(selector_->conclude(selection)); });
  });
  links.on_node_gone([this](NodeId node) {
    if (node == kHub && has_joined_) finish(step::hub_gone_error());
  });
}

// Runs one stage of start-up. An error goes to the tasks, which report it as the reason why they
// cannot run.
template <class Action>
void Startup::advance(Action action) {
  if (const Error error = catch_error(action)) finish(error);
}

void Startup::prepare() {
  advance([this] {
    selector_.emplace(loop_, links_, config_, settings_, links_.host());
    own_selection_ = selector_->start(reserve_master_ports());
    if (const auto host = selector_->only_host()) links_.listen_at(*host);
  });
}

void Startup::start() {
  has_joined_ = true;
  if (own_selection_ && !finishing_) advance([this] { on_network(own_selection_.value()); });
  if (!finishing_)
    slow_start_timer_ = loop_.after(timeouts::kSlowStart, [this] { on_slow_start(); });
}

void Startup::on_master_seen() {
  has_seen_master_ = true;
  wait_handle_.reset();
}

uint16_t Startup::reserve_port() { return ports_.emplace_back(settings_.ports).number(); }

netselect::MasterPorts Startup::reserve_master_ports() {
  netselect::MasterPorts ports;
  if (!config_.entry.ranks.contains(0) || !settings_.exports_torch()) return ports;
  ports.torch = reserve_port();
  ports.jax = reserve_port();
  if (wants(Settings::kPaddle)) ports.paddle = reserve_port();
  return ports;
}

// Network selection has its own timeout, which starts when the master (rank 0's node) has sent its
// addresses. So only the wait for the master is reported to the hub.
void Startup::on_slow_start() {
  events_.on_slow();
  if (has_seen_master_ || network_ || config_.entry.ranks.contains(0)) return;
  wait_handle_ =
      node_.wait_registry().add(config_.entry.ranks.front(), {"the launch", RankSet::below(1)},
                                [this](const Error &error) { finish(error); });
}

void Startup::on_network(netselect::NodeNetwork network) {
  network_ = std::move(network);
  log_event("the node's address for this step is {}", network_->host);
  links_.listen_at(network_->host);
  explain_missing_variables();
  start_frontends();
  links_.accept_links();
  wants(Settings::kPaddle) ? exchange_endpoints() : finish({});
}

// Starts a server for each framework protocol that the step serves over TCP.
void Startup::start_frontends() {
  const bool replaces_torch_server = serves_torch_store();
  if (settings_.exports_torch()) torch_.emplace(loop_, node_, replaces_torch_server);
  observe_frameworks(replaces_torch_server);
  if (wants(Settings::kVw)) {
    vw_.emplace(node_, network_->host);
    vw_server_.emplace(
        loop_, io::Server::Options{"Vowpal Wabbit", vw::SpanningTreeServer::kLongestRequest},
        [this](io::Client &client) {
          return std::make_unique<vw::SpanningTreeServer>(*vw_, client);
        });
  }
}

void Startup::observe_frameworks(bool replaces_torch_server) {
  const bool is_master = config_.entry.ranks.contains(0);
  if (replaces_torch_server && is_master && settings_.warn) {
    unused_store_timer_ = loop_.after(*settings_.warn, [this] {
      if (torch_.value().has_been_used()) return;
      links_.send(kHub,
                  step::Notice{"no rank has used the store of torch-store=on so far; a script that "
                               "sets its own address waits for ever with that setting"});
    });
  }
  // With ranks of the user's own, the tasks need not be one world.
  if (!settings_.exports_torch() || config_.size == 1 || env::contradicting_variable(config_))
    return;
  const netselect::Selection &selection = network_.value().selection;
  observer_.emplace(loop_, node_, sampler_);
  if (!replaces_torch_server)
    observer_->add_server(kTorch, {selection.host, selection.ports.torch});
  observer_->add_server(kJax, {selection.host, selection.ports.jax});
}

bool Startup::serves_torch_store() {
  if (!settings_.torch_store) return false;
  View reason;
  if (config_.user_value("MASTER_ADDR")) reason = "MASTER_ADDR is set already";
  if (config_.user_value("MASTER_PORT")) reason = "MASTER_PORT is set already";
  if (config_.has(wire::launch::kStartsOwnStore))
    reason = "the script starts a store at an address of its own";
  if (env::contradicting_variable(config_)) reason = "the rank variables are your own";
  if (!settings_.exports_torch()) reason = "the setting env leaves out torch";
  if (!reason.empty() && config_.entry.ranks.contains(0)) {
    links_.send(kHub, step::Notice{str_format("torch-store=on is ignored, because {}", reason)});
  }
  return reason.empty();
}

// Paddle needs a port for every rank, and gives each rank the list of all ranks' endpoints.
void Startup::exchange_endpoints() {
  const auto on_outcome = [this](const exchange::RoundResult &outcome) {
    if (finishing_) return;
    wire::for_each<wire::Part>(outcome.parts(), [this](const wire::Part &part) {
      paddle_endpoints_.emplace_back(part.bytes);
    });
    finish(outcome.error());
  };
  constexpr GroupId kPaddleGroup = exchange::kFirstReservedGroup;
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
  // Deferred, because a collective's callback must not call back into core::Node.
  loop_.post([this, error] {
    done_ = true;
    events_.on_done(error);
  });
}

void Startup::exited(Rank rank, std::optional<int> status) {
  if (torch_) torch_->exited(rank);
  if (observer_) observer_->exited(rank, status);
}

void Startup::explain_missing_variables() {
  using namespace wire::launch;
  if (!settings_.exports_torch() || !config_.entry.ranks.contains(0)) return;
  if (config_.has(kNotRanks | kShellOnTerminal)) return;
  if (config_.has(kMayRunLauncher)) {
    links_.send(kHub,
                step::Notice{"the task runs mpirun or mpiexec, whose ranks would inherit muster's "
                             "variables, so it gets none"});
  } else if (const auto variable = env::contradicting_variable(config_)) {
    links_.send(
        kHub, step::Notice{str_format(
                  "{} does not fit this step of {} on {}, so RANK, WORLD_SIZE and "
                  "the other rank variables are left as they are",
                  *variable, counted(config_.size, "task"), counted(config_.node_count, "node"))});
  }
}

void Startup::add_variables(wire::local::Variables &variables, const env::TaskPlace &task) const {
  if (config_.has(wire::launch::kShellOnTerminal)) return;
  // First, so that its address and port win over rank 0's.
  if (torch_) torch_->add_variables(variables, task.rank);
  if (settings_.exports_torch()) env::add_torch(variables, task, config_, *network_);
  if (wants(Settings::kPaddle))
    env::add_paddle(variables, task, config_, *network_, paddle_endpoints_);
  if (vw_server_) env::add_vw(variables, task.rank, config_, vw_server_->port());
}

}  // namespace muster::agent
