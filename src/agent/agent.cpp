#include "agent/agent.hpp"

#include <unistd.h>

#include <csignal>

#include "env/variables.hpp"
#include "health/node_proc.hpp"
#include "installation.hpp"
#include "io/peer_uid.hpp"
#include "proto/native/server.hpp"
#include "proto/pmi/pmi1.hpp"
#include "util/socket.hpp"
#include "util/timeouts.hpp"
#include "wire/frame.hpp"

namespace muster::agent {
namespace {

namespace local = wire::local;

}  // namespace

Agent::Agent(wire::launch::AgentConfig config, Fd listener, Fd control)
    : config_(std::move(config)),
      settings_(Settings::from(config_.settings)),
      links_(loop_, config_, settings_,
             {.on_joined = [this](const Error &error) { joined(error); },
              .on_message =
                  [this](NodeId from, const auto &message) {
                    if (!startup_.receive(message)) node_.receive(from, message);
                  },
              .on_node_gone = [this](NodeId node) { node_.node_gone(node); },
              .on_end = [this] { loop_.stop(); }}),
      node_({config_.step, config_.node, config_.node_count, config_.size, config_.entry},
            settings_, links_),
      pmi_(node_),
      startup_(loop_, links_, node_, config_, settings_,
               {.on_slow = [this] { start_accepting(); },
                .on_done = [this](const Error &error) { prepared(error); }}),
      tasks_(loop_, std::move(control), config_.entry.ranks.list(),
             {.on_exit = [this](Rank rank, std::optional<int> status) { exited(rank, status); },
              .is_connected = [this](Rank rank) { return !admitted_[rank].empty(); },
              .on_launcher_gone = [this] { loop_.stop(); }}),
      status_server_(loop_, config_.step,
                     [this](const io::StatusServer::Reply &reply) { ask_status(reply); }),
      gpus_(config_.entry.ranks),
      idle_listener_(std::move(listener)) {
  node_.on_poll([this](Rank rank) { return proc_state_of(tasks_.pid_of(rank)); });
}

void Agent::ask_status(const io::StatusServer::Reply &reply) {
  node_.publish_cache().ask(
      config_.entry.ranks.front(), wire::step::Method::status, {}, {},
      [reply](const Error &error, const SharedBytes &status) {
        if (!error) return reply({}, *status);
        reply({error.code, "its hub does not answer; is srun stopped, or its host cut off?"}, {});
      },
      {kHub, timeouts::kStatusFromHub});
}

void Agent::run() {
  const Error error = catch_error([&] { loop_.run(); });
  if (!error) return;
  // The hub ends the step on hearing this, and names the cause.
  links_.send(kHub, wire::step::AgentFailed{error.message});
  const Timer deadline = loop_.after(timeouts::kAgentFailureReport, [this] { loop_.stop(); });
  catch_error([&] { loop_.run(); });
  throw Exception(error);
}

void Agent::joined(const Error &error) {
  node_.start();
  refusal_ = error;
  if (kWithPmix && !refusal_) refusal_ = catch_error([&] { pmix_.emplace(loop_, node_, links_); });
  refusal_ ? start_accepting() : startup_.start();
}

void Agent::prepared(const Error &error) {
  refusal_ = error;
  launch_waiting_tasks();
  start_accepting();
}

bool Agent::can_launch(Rank rank) const {
  return startup_.done() && (!settings_.exports_torch() || gpus_.device(rank));
}

void Agent::launch_waiting_tasks() {
  std::erase_if(launching_, [this](const auto &entry) {
    const auto &[rank, session] = entry;
    if (!refusal_ && !can_launch(rank)) return false;
    const Bytes answer = refusal_ ? Bytes() : wire::encode(launched(rank, session->pid()));
    session->send(wire::frame(refusal_, answer.size()) + answer, nullptr, {});
    return true;
  });
}

// Until now the tasks have been waiting in the listener's queue.
void Agent::start_accepting() {
  if (listener_) return;
  listener_.emplace(
      loop_, std::move(idle_listener_), [this](Fd socket) { accept(std::move(socket)); },
      [](const Error &error) { throw Exception(error); });
}

void Agent::accept(Fd socket) {
  const Credentials peer = peer_credentials(socket);
  if (peer.uid != ::geteuid() && peer.uid != 0) return;
  // The hello is nearly always there already.
  add_session(std::move(socket), peer.pid, io::Stream::Reading::deferred).serve_pending();
}

Session &Agent::add_session(Fd socket, pid_t pid, io::Stream::Reading reading) {
  auto session = std::make_unique<Session>(loop_, std::move(socket), pid,
                                           static_cast<Session::Owner &>(*this), reading);
  Session &added = *session;
  sessions_.emplace(&added, std::move(session));
  return added;
}

// One for each rank, because libpmi2 says which it is only in its second request.
uint16_t Agent::open_pmi_port(Rank rank) {
  Fd listener = listen_tcp("127.0.0.1", {});
  const uint16_t port = local_address(listener.get()).port;
  const auto accept = [this, rank](Fd socket) {
    if (peer_owner(socket) != ::geteuid()) return;
    set_no_delay(socket.get());
    Session &session = add_session(std::move(socket), 0, io::Stream::Reading::immediate);
    if (catch_error([&] { session.start_pmi(rank); })) closed(session);
  };
  pmi_ports_.emplace_back(loop_, std::move(listener), accept,
                          [](const Error &error) { throw Exception(error); });
  return port;
}

Session::Admission Agent::admit(Session &session, const local::Hello &hello) {
  const uint16_t version =
      wire::common_version(local::kVersions, "the agent", hello.versions, "this libmuster");
  if (refusal_) throw Exception(refusal_);
  if (!config_.entry.ranks.contains(hello.rank)) {
    fail(MUSTER_ERR_ARGUMENT, "rank {} is not on this node, which has {}", hello.rank,
         config_.entry.ranks.text());
  }
  if (admitted_[hello.rank].size() >= limits::kConnections) {
    fail(MUSTER_ERR_LIMIT, "rank {} already has {} connections to its agent, which is the limit",
         hello.rank, limits::kConnections);
  }

  Session::Admission admission;
  switch (hello.purpose) {
    case local::Purpose::native:
      admission.answer = wire::encode(local::Welcome{
          version, config_.step, config_.size, config_.node, config_.node_count,
          config_.entry.ranks, links_.host(), settings_.ports, node_.turn(hello.rank)});
      has_native_clients_ = true;
      node_.rank_table().initialized(hello.rank, core::Library::native);
      admission.dialect = std::make_unique<dialect::Native>(node_, session, config_.secret);
      break;
    case local::Purpose::launch:
      gpus_.set_visible(hello.rank, hello.gpus);
      launch_waiting_tasks();
      if (can_launch(hello.rank)) {
        admission.answer = wire::encode(launched(hello.rank, session.pid()));
      } else {
        launching_[hello.rank] = &session;
      }
      [[fallthrough]];
    case local::Purpose::pmi:
      admission.dialect = std::make_unique<dialect::pmi::Pmi1>(pmi_, session);
      break;
    default:
      fail(MUSTER_ERR_VERSION, "the agent, of muster {}, does not know that kind of connection",
           MUSTER_VERSION);
  }
  admitted_[hello.rank].push_back(&session);
  return admission;
}

local::Variables Agent::launched(Rank rank, pid_t pid) {
  tasks_.watch(rank, pid);
  // What goes wrong there is the agent's failure, not a refusal of this one task.
  if (pmix_) loop_.post([this, rank, pid] { pmix_->task_started(rank, pid); });
  using namespace wire::launch;
  if (config_.has(kNotRanks | kMayRunLauncher)) return {};

  ServerPorts ports;
  // With PMI_ID set, libpmi2's PMI2_Job_GetRank gives 0 on every rank.
  if (settings_.pmi == Settings::Pmi::port && !config_.has(kCallsPmi2GetRank)) {
    ports.pmi = open_pmi_port(rank);
  }
  if (pmix_) ports.pmix = pmix_->port();
  local::Variables variables = variables_for(rank, config_, ports);
  startup_.add_variables(variables, {rank, gpus_.count(rank), gpus_.device(rank).value_or(0)});
  return variables;
}

void Agent::catch_up(Rank rank) {
  if (!has_native_clients_) return;
  node_.store().set_fence_start(stamp_of(Clock::now()));
  serve_pending(rank, true);
}

// By index, and from the back, because serving a session can close it and others.
void Agent::serve_pending(Rank rank, bool native_only) {
  const std::vector<Session *> &sessions = admitted_[rank];
  for (size_t left = sessions.size(); left > 0; left = std::min(left - 1, sessions.size())) {
    if (sessions[left - 1]->is_native() || !native_only) sessions[left - 1]->serve_pending();
  }
}

void Agent::closed(Session &session) {
  const auto siblings = admitted_.find(session.rank());
  if (siblings != admitted_.end() && std::erase(siblings->second, &session) > 0 &&
      std::none_of(siblings->second.begin(), siblings->second.end(),
                   [](const Session *sibling) { return sibling->is_native(); })) {
    node_.release_subgroups(session.rank());
    node_.rank_table().hung_up(session.rank());
  }
  std::erase_if(launching_, [&](const auto &entry) { return entry.second == &session; });
  loop_.retire(std::move(sessions_.extract(&session).mapped()));
  if (grace_) leave_if_done();
}

void Agent::exited(Rank rank, std::optional<int> status) {
  // Its last words may be an abort.
  serve_pending(rank, false);
  if (pmix_) pmix_->catch_up();
  startup_.exited(rank, status);
  node_.exited(rank, {status, answers_a_signal(status)});
  if (pmix_) pmix_->task_exited(rank);
  gpus_.set_visible(rank, {});
  launch_waiting_tasks();
  if (!node_.rank_table().all_exited() || heartbeat_) return;
  keep_launcher_waiting();
  if (!was_sent(SIGTERM)) return links_.leave();
  // SIGTERM ends a wrapping shell at once, and Slurm kills what is left when the agent leaves.
  grace_ = loop_.after(settings_.grace, [this] {
    grace_.reset();
    links_.leave();
  });
  leave_if_done();
}

void Agent::leave_if_done() {
  if (!sessions_.empty()) return;
  grace_.reset();
  links_.leave();
}

void Agent::keep_launcher_waiting() {
  heartbeat_ = loop_.after(timeouts::kHeartbeat, [this] {
    tasks_.still_busy();
    keep_launcher_waiting();
    links_.hurry();
  });
}

}  // namespace muster::agent
