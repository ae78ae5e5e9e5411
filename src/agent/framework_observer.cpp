#include "agent/framework_observer.hpp"

#include "util/log.hpp"
#include "util/peer_owner.hpp"
#include "util/timeouts.hpp"

namespace muster::agent {

using health::RankState;

FrameworkObserver::FrameworkObserver(io::Loop &loop, core::Node &node, stacks::Sampler &sampler)
    : loop_(loop), node_(node), sampler_(sampler), jax_exits_(sampler) {
  node.rank_table().hooks().observe = [this] { observe(); };
  node.rank_table().hooks().on_inactive = [this] {
    if (!timer_) schedule();
  };
  timer_ = loop.after(timeouts::kFirstObservation, [this] { observe(); });
}

void FrameworkObserver::add_server(const Framework &framework, Address address) {
  servers_.push_back({framework, std::move(address)});
}

bool FrameworkObserver::has_connections() const {
  return std::any_of(servers_.begin(), servers_.end(),
                     [](const Server &server) { return !server.connections.empty(); });
}

// Reading the socket table takes a moment, so a node whose ranks are all inside MPI is spared it.
bool FrameworkObserver::needs_observing() const {
  const std::vector<Rank> ranks = node_.identity().entry.ranks.list();
  const health::RankTable &table = node_.rank_table();
  return has_connections() || std::any_of(ranks.begin(), ranks.end(), [&](Rank rank) {
           return !table.has_exited(rank) && table.state(rank) != RankState::active;
         });
}

void FrameworkObserver::schedule() {
  const auto quiet = std::chrono::floor<Duration>(Clock::now() - changed_at_);
  const Duration pause = std::clamp(quiet / 16, timeouts::kShortestObservationPause,
                                    timeouts::kLongestObservationPause);
  timer_ = loop_.after(pause, [this] { observe(); });
}

void FrameworkObserver::observe() {
  if (is_observing_) return;
  if (!needs_observing()) return timer_.reset();
  is_observing_ = true;
  log_if_fails("observe a framework's ranks", [this] {
    std::vector<Address> addresses;
    addresses.reserve(servers_.size());
    for (const Server &server : servers_) addresses.push_back(server.address);
    const std::vector<host::TcpConnection> connections = host::connections_to(addresses);
    for (Server &server : servers_) observe(server, connections);
    for (Server &server : servers_) {
      if (!server.refused) follow_closed_sockets(server);
      server.refused->check();
    }
  });
  observed_at_ = Clock::now();
  jax_exits_.check();
  is_observing_ = false;
  schedule();
}

void FrameworkObserver::follow_closed_sockets(Server &server) {
  server.closed_sockets = std::make_unique<host::ClosedSockets>(server.address);
  server.refused = std::make_unique<RefusedRanks>(loop_, node_, sampler_, server.framework);
  server.watch = std::make_unique<io::Watch>(loop_, server.closed_sockets->descriptor(),
                                             [this, &server] { read_closed_sockets(server); });
  server.watch->want(true, false);
}

// A process that dies with unread data resets its connection, which then is in no table.
void FrameworkObserver::read_closed_sockets(Server &server) {
  if (!server.closed_sockets) return;
  const std::vector<host::ClosedSockets::Notice> notices = server.closed_sockets->take();
  for (const auto &[port, had_connected] : notices) {
    if (had_connected && server.seen_ports.insert(port).second)
      server.connections[port].closed_at = Clock::now();
  }
  if (!notices.empty()) server.refused->socket_closed(notices.back().had_connected);
}

void FrameworkObserver::observe(Server &server,
                                const std::vector<host::TcpConnection> &connections) {
  // Rank 0 of PyTorch asks its own server every 10 ms whether all ranks have come.
  constexpr Duration kLongestBusyPause = std::chrono::milliseconds(100);
  read_closed_sockets(server);
  const Time now = Clock::now();
  std::map<uint16_t, Known> earlier = std::exchange(server.connections, {});
  std::map<Rank, std::map<uint32_t, pid_t>> sockets;
  std::vector<std::pair<Time, std::shared_ptr<health::RankTable::Program>>> closed;

  for (const host::TcpConnection &connection : connections) {
    if (connection.server_port != server.address.port) continue;
    server.seen_ports.insert(connection.local_port);
    auto before = earlier.extract(connection.local_port);
    Known &known = server.connections[connection.local_port] =
        before ? std::move(before.mapped()) : Known();
    const Time closed_at = now - connection.closed_for.value_or(Duration::zero());
    if (known.program && connection.inode != known.inode) {
      closed.emplace_back(std::max(closed_at, known.seen_at), std::move(known.program));
    }
    if (connection.inode != 0 && connection.inode != known.inode) {
      known = {
          .inode = connection.inode, .counted_at = now, .packets_sent = connection.packets_sent};
      adopt(server.framework, known, sockets);
    }
    if (!before && connection.inode == 0 && closed_at >= started_at_) known.closed_at = closed_at;
    known.seen_at = now;
    if (connection.inode != 0 && now - known.counted_at >= timeouts::kShortestObservationPause) {
      const uint32_t sent =
          connection.packets_sent - std::exchange(known.packets_sent, connection.packets_sent);
      known.is_busy = sent * kLongestBusyPause >= now - std::exchange(known.counted_at, now);
    }
  }
  for (auto &[port, known] : earlier) {
    if (known.program) closed.emplace_back(now, std::move(known.program));
    if (known.closed_at > now - timeouts::kLongestFollowing)
      server.connections.emplace(port, std::move(known));
  }
  // A program ends with the last of its connections.
  std::sort(closed.begin(), closed.end());
  for (auto &[time, program] : closed) {
    changed_at_ = now;
    if (program.use_count() == 1) program->disconnect(time);
    program.reset();
  }
  adopt_closed(server);
  report_start_up(server);
}

// A rank can connect and leave between two observations, and a closed connection has no owner. If
// there are enough of them, every rank that has not been seen had one. Otherwise only a rank that
// exits is taken to have had one. Nothing tells which was whose, so all get the earliest time, and
// are a tie.
void FrameworkObserver::adopt_closed(Server &server, std::optional<Rank> exiting) {
  std::vector<Known *> closed;
  Time earliest = Time::max();
  for (auto &[port, known] : server.connections) {
    if (!known.closed_at) continue;
    closed.push_back(&known);
    earliest = std::min(earliest, *known.closed_at);
  }
  if (closed.empty()) return;
  health::RankTable &table = node_.rank_table();
  std::vector<Rank> owners = node_.identity().entry.ranks.list();
  std::erase_if(owners, [&](Rank rank) { return table.state(rank) != RankState::starting; });
  if (owners.size() > closed.size())
    std::erase_if(owners, [&](Rank rank) { return rank != exiting; });
  for (Known *known : closed) known->closed_at = earliest;
  for (size_t at = 0; at < owners.size(); ++at) {
    closed[at]->closed_at.reset();
    table.open(owners[at], health::Library::framework)->disconnect(earliest);
  }
}

// `sockets` caches each task's.
void FrameworkObserver::adopt(const Framework &framework, Known &known,
                              std::map<Rank, std::map<uint32_t, pid_t>> &sockets) {
  for (const Rank rank : node_.identity().entry.ranks.list()) {
    const pid_t task = node_.host().task_process(rank);
    if (task == 0) continue;
    if (!sockets.contains(rank)) sockets[rank] = sockets_under(task);
    const auto owner = sockets[rank].find(known.inode);
    if (owner == sockets[rank].end()) continue;
    known.rank = rank;
    known.program = node_.rank_table().open(rank, health::Library::framework, owner->second);
    if (&framework == &kJax) jax_exits_.follow(rank, owner->second, known.program);
    changed_at_ = Clock::now();
    return;
  }
}

// A script may make a world of only some tasks, which needs none of the others. So PyTorch's wait
// is reported only while it can be seen. JAX's cannot, and lasts for as long as a rank is missing.
void FrameworkObserver::report_start_up(Server &server) {
  const bool is_torch = &server.framework == &kTorch;
  const bool is_waiting =
      std::any_of(server.connections.begin(), server.connections.end(), [&](const auto &entry) {
        const Known &known = entry.second;
        return known.program && known.rank == 0 && (known.is_busy || !is_torch);
      });
  if (!is_waiting) return server.start_up.reset();
  if (server.start_up) return;
  const std::string name(server.framework.start_up);
  const RankSet world = RankSet::below(node_.identity().size);
  server.start_up = node_.wait_registry().add(
      {.id = {kWorld, 0, health::prefixed(health::KeySpace::registered, name)},
       .name = name,
       .members = world,
       .waiting = {},
       .kind = health::WaitKind::join,
       .needs = is_torch ? world : RankSet()},
      [](const Error &) {});
}

void FrameworkObserver::exited(Rank rank, std::optional<int> status) {
  if (Clock::now() - started_at_ < timeouts::kFirstObservation ||
      node_.rank_table().has_exited(rank))
    return;
  // The tasks of a step without a framework do not each cost a reading of the table.
  const bool may_have_connected =
      node_.rank_table().state(rank) == RankState::starting &&
      (status.value_or(0) != 0 || Clock::now() - observed_at_ > timeouts::kSimultaneousIfObserved);
  if (has_connections() || may_have_connected) observe();
  for (Server &server : servers_) adopt_closed(server, rank);
}

}  // namespace muster::agent
