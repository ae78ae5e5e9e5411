#include "agent/startup.hpp"

namespace muster::agent {
namespace {

using namespace wire::step;

constexpr Duration kPatience{500};

}  // namespace

Preparation::Preparation(io::Loop &loop, Mesh &mesh, core::Node &node,
                         const wire::launch::AgentBrief &brief, const Settings &settings,
                         Events events)
    : loop_(loop),
      mesh_(mesh),
      node_(node),
      brief_(brief),
      settings_(settings),
      events_(std::move(events)) {}

// What goes wrong here is for the tasks to report, as the reason why they cannot run.
template <class Action>
void Preparation::advance(Action action) {
  if (const Fault fault = attempt(action)) finish(fault);
}

void Preparation::start() {
  advance([this] {
    scout_.emplace(loop_, mesh_, brief_, settings_, mesh_.host());
    if (auto bearings = scout_->start(reserve_master_ports())) settle(std::move(*bearings));
  });
  if (!finishing_) impatience_ = loop_.after(kPatience, [this] { grow_impatient(); });
}

bool Preparation::receive(const core::Message &message) {
  const auto *seek = std::get_if<Seek>(&message);
  const auto *meeting = std::get_if<Meeting>(&message);
  if (seek == nullptr && meeting == nullptr) return false;
  anchor_has_spoken_ = true;
  vigil_.reset();
  if (!scout_) return true;
  // A node that had no choice to make, and whose tasks run already, still has a say.
  if (seek != nullptr) scout_->seek(*seek);
  if (meeting != nullptr && !finishing_ && !bearings_) {
    advance([&] { settle(scout_->conclude(*meeting)); });
  }
  return true;
}

uint16_t Preparation::reserve_port() { return ports_.emplace_back(settings_.ports).number(); }

MasterPorts Preparation::reserve_master_ports() {
  MasterPorts ports;
  if (!brief_.entry.ranks.contains(0) || !settings_.exports_torch()) return ports;
  ports.torch = reserve_port();
  ports.jax = reserve_port();
  if (wants(Settings::kPaddle)) ports.paddle = reserve_port();
  return ports;
}

// The survey has a deadline of its own, so only an anchor that stays away needs reporting.
void Preparation::grow_impatient() {
  events_.on_slow();
  if (anchor_has_spoken_ || bearings_ || brief_.entry.ranks.contains(0)) return;
  vigil_ = node_.vigils().keep(brief_.entry.ranks.front(), {"the launch", RankSet::below(1)},
                               [this](const Fault &fault) { finish(fault); });
}

void Preparation::settle(Bearings bearings) {
  bearings_ = std::move(bearings);
  mesh_.listen_at(bearings_->host);
  explain_missing_variables();
  open_doors();
  wants(Settings::kPaddle) ? exchange_endpoints() : finish({});
}

// One for each foreign protocol that the step serves over TCP.
void Preparation::open_doors() {
  const bool stands_in = stands_in_for_torch();
  if (settings_.exports_torch()) torch_doors_.emplace(loop_, node_, mesh_, stands_in);
  if (wants(Settings::kVw)) {
    vw_.emplace(node_, mesh_, bearings_->host);
    vw_door_.emplace(loop_, dialect::vw::Span::kLongestRequest, [this](dialect::Caller &caller) {
      return std::make_unique<dialect::vw::Span>(*vw_, caller);
    });
  }
}

bool Preparation::stands_in_for_torch() {
  if (!settings_.torch_store) return false;
  View objection;
  if (brief_.preset("MASTER_ADDR")) objection = "MASTER_ADDR is set already";
  if (brief_.preset("MASTER_PORT")) objection = "MASTER_PORT is set already";
  if (contradicting_variable(brief_)) objection = "the rank variables are your own";
  if (!settings_.exports_torch()) objection = "the setting env leaves out torch";
  if (!objection.empty() && brief_.entry.ranks.contains(0)) {
    mesh_.send(kHub, Notice{sprint("torch-store=on is ignored, because {}", objection)});
  }
  return objection.empty();
}

// Paddle gives every rank a port of its own, and the list of them all.
void Preparation::exchange_endpoints() {
  const auto on_outcome = [this](const core::Outcome &outcome) {
    if (finishing_) return;
    wire::for_each<wire::Part>(outcome.parts(), [this](const wire::Part &part) {
      paddle_endpoints_.emplace_back(part.bytes);
    });
    finish(outcome.fault());
  };
  node_.define_twin_of_world(kPaddleGroup);
  for (const Rank rank : brief_.entry.ranks.list()) {
    const Address endpoint{bearings_->host, reserve_port()};
    node_.collectives().enter(kPaddleGroup, rank, {wire::Operation::peer_addresses},
                              endpoint.text(), on_outcome);
  }
}

void Preparation::finish(const Fault &fault) {
  if (std::exchange(finishing_, true)) return;
  impatience_.reset();
  // Later, because a collective's callback must not lead back into the node.
  loop_.post([this, fault] {
    done_ = true;
    events_.on_done(fault);
  });
}

void Preparation::exited(Rank rank, std::optional<int> status) {
  if (torch_doors_) torch_doors_->exited(rank, status);
}

void Preparation::explain_missing_variables() {
  using namespace wire::launch;
  if (!settings_.exports_torch() || !brief_.entry.ranks.contains(0)) return;
  if (brief_.has(kNotRanks | kShellOnTerminal)) return;
  if (brief_.has(kMayRunLauncher)) {
    mesh_.send(kHub, Notice{"the task runs mpirun or mpiexec, whose ranks would inherit muster's "
                            "variables, so it gets none"});
  } else if (const auto variable = contradicting_variable(brief_)) {
    mesh_.send(kHub, Notice{sprint("{} does not fit this step of {} on {}, so RANK, WORLD_SIZE and "
                                   "the other rank variables are left as they are",
                                   *variable, counted(brief_.size, "task"),
                                   counted(brief_.node_count, "node"))});
  }
}

void Preparation::add_variables(wire::local::Variables &variables, const TaskPlace &task) const {
  if (brief_.has(wire::launch::kShellOnTerminal)) return;
  // First, so that its address and port win over rank 0's.
  if (torch_doors_) torch_doors_->add_variables(variables, task.rank);
  if (settings_.exports_torch()) add_torch(variables, task, brief_, *bearings_);
  if (wants(Settings::kPaddle)) add_paddle(variables, task, brief_, *bearings_, paddle_endpoints_);
  if (vw_door_) add_vw(variables, task.rank, brief_, vw_door_->port());
}

}  // namespace muster::agent
