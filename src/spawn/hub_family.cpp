#include "spawn/hub_family.hpp"

#include <poll.h>

#include <csignal>

#include "process/spawn.hpp"
#include "spawn/child_step.hpp"
#include "util/limits.hpp"
#include "util/socket.hpp"
#include "util/timeouts.hpp"
#include "util/wait_status.hpp"
#include "wire/frame.hpp"

namespace muster::spawn {
namespace {

// A spawned world's hub is the peer kFirstWorld + its WorldId.
constexpr NodeId kFirstWorld = 1U << 31;

size_t size_of(const wire::Roster &roster) {
  size_t size = 0;
  for (const wire::NodeEntry &node : roster) size += node.ranks.size();
  return size;
}

}  // namespace

class Family::Connection : public io::Protocol {
 public:
  Connection(Family &family, io::Client &client) : family_(family), client_(client) {}

  size_t serve(View input) override {
    const std::optional<View> message = wire::peek_frame(input, limits::kMessage);
    if (!message) return 0;
    if (peer_ != 0) {
      family_.links_.receive(peer_, *message);
    } else {
      peer_ = kFirstWorld + step::decode_as<Hello>(*message).value().world;
      family_.links_.set_peer(peer_, [this](View bytes) { client_.send(wire::encode(bytes)); });
      if (family_.verdict_) family_.links_.send(peer_, End{*family_.verdict_});
    }
    return wire::kFrameHeader + message->size();
  }

  void on_closed() override { family_.links_.set_peer(peer_, {}); }

 private:
  Family &family_;
  io::Client &client_;
  NodeId peer_ = 0;
};

Family::Family(io::Loop &loop, overlay::HubLinks &links, core::Hub &hub, const Settings &settings,
               bool under_srun)
    : Role(links, hub), loop_(loop), settings_(settings), under_srun_(under_srun) {
  using step::Method;
  using step::RpcRequest;
  step::RpcServer &rpc = hub.rpc();
  rpc.on(Method::spawn, [this](Caller caller, const RpcRequest &request) {
    spawn(caller, wire::decode<wire::spawn::Request>(request.value));
  });
  rpc.on(Method::await_world, [this](Caller caller, const RpcRequest &request) {
    const auto world = worlds_.find(wire::decode<WorldId>(request.value));
    world == worlds_.end() ? hub_.rpc().reply(caller)
                           : world->second.awaiting_end.push_back(caller);
  });
  rpc.on(Method::describe_world, [this](Caller caller, const RpcRequest &request) {
    hub_.rpc().reply(caller, wire::encode(roster_of(wire::decode<WorldId>(request.value))));
  });
  rpc.on(Method::world_get, [this](Caller caller, const RpcRequest &request) {
    const auto id = wire::decode<WorldId>(request.value);
    roster_of(id);
    id == 0
        ? get_values(caller, request.key)
        : forward(caller, {.method = Method::pmix_get, .key = request.key, .to = kFirstWorld + id});
  });
  rpc.on(Method::world_barrier,
         [this](Caller caller, const RpcRequest &request) { barrier(caller, request.key); });
  links.on<Started>(
      [this](NodeId from, const Started &message) { started(from - kFirstWorld, message); });
  links.on<End>([this](NodeId from, const End &end) {
    if (std::exchange(worlds_.at(from - kFirstWorld).has_reported, true) || end.exit_code == 0)
      return;
    failed(from - kFirstWorld, end.exit_code);
  });
}

// ---- Starting ----

void Family::check_limits(const wire::spawn::Request &request, uint32_t depth) const {
  // Open MPI has 16 bits for a world's number.
  constexpr WorldId kLastWorld = 0xfff0;
  size_t running = 0;
  for (const auto &[id, world] : worlds_) running += world.hosts.size();
  if (verdict_) fail(MUSTER_ERR_LOST, "the step is ending");
  if (running + request.order.size() > limits::kSpawned) {
    fail(MUSTER_ERR_LIMIT, "it asks for {} processes, {} are running, and the limit is {}",
         request.order.size(), running, limits::kSpawned);
  }
  if (depth > limits::kSpawnDepth)
    fail(MUSTER_ERR_LIMIT, "spawns may be nested only {} deep", limits::kSpawnDepth);
  if (last_world_ == kLastWorld)
    fail(MUSTER_ERR_LIMIT, "a step may spawn only {} times", kLastWorld);
  if (wire::encode(request).size() > limits::kSpawnRequest) {
    fail(MUSTER_ERR_LIMIT, "its arguments and variables are over the limit of {} bytes",
         limits::kSpawnRequest);
  }
}

void Family::spawn(Caller caller, const wire::spawn::Request &request) {
  const uint32_t depth =
      caller.node < kFirstWorld ? 1 : worlds_.at(caller.node - kFirstWorld).depth + 1;
  check_limits(request, depth);
  if (!placement_) placement_.emplace(request.allocation, hub_.nodes().roster());
  if (!server_) {
    socket_name_ = "muster-family-" + to_hex(random_bytes(12));
    Fd listener = bind_local(socket_name_);
    start_listening(listener);
    server_.emplace(
        loop_, std::move(listener),
        io::Server::Options{"spawned step", wire::kFrameHeader + limits::kMessage},
        [this](io::Client &client) { return std::make_unique<Connection>(*this, client); });
    links_.multicast(hub_.nodes().joined(), step::HasRelatives{});
  }
  Settings settings = settings_;
  settings.stats = false;
  const std::vector<std::string> hosts = placement_->take(request.order, request.host);
  const WorldId id = ++last_world_;
  pid_t launcher = 0;
  if (const Error error = catch_error([&] {
        launcher = start_child_step({id, hub_.nodes().step(), socket_name_, request.parent,
                                     settings.text(), request.allocation, request.order},
                                    hosts, under_srun_);
      })) {
    placement_->give_back(hosts);
    throw Exception(error);
  }
  World &world = worlds_[id];
  std::tie(world.depth, world.hosts, world.launcher, world.spawner) =
      std::tie(depth, hosts, launcher, caller);
  world.handle = process::open_process(launcher);
  world.watch.emplace(loop_, world.handle.get(), [this, id] { ended(id); }).want(true, false);
  hub_.monitor().set_relatives({.has_any = true});
}

void Family::started(WorldId id, const Started &message) {
  World &world = worlds_.at(id);
  world.started = message;
  hub_.rpc().reply(std::exchange(world.spawner, std::nullopt).value(), wire::encode(id));
}

// ---- Requests across worlds ----

const wire::Roster &Family::roster_of(WorldId id) const {
  if (id == 0) return hub_.nodes().roster();
  const auto world = worlds_.find(id);
  if (world == worlds_.end() || world->second.spawner)
    fail(MUSTER_ERR_LOST, "that spawned step is not running");
  return world->second.started.roster;
}

// A member may list a world's ranks where another names it whole.
void Family::barrier(Caller caller, View key) {
  auto barrier = wire::decode<wire::spawn::Barrier>(key);
  size_t size = 0;
  for (auto &[id, ranks] : barrier.members) {
    const auto whole = static_cast<uint32_t>(size_of(roster_of(id)));
    if (ranks.empty()) ranks = RankSet::below(whole);
    size += ranks.size();
  }
  const auto waiting = barriers_.try_emplace(wire::encode(barrier)).first;
  waiting->second.push_back(caller);
  if (waiting->second.size() < size) return;
  for (const Caller member : waiting->second) hub_.rpc().reply(member);
  barriers_.erase(waiting);
}

// ---- Ending ----

void Family::failed(WorldId id, int exit_code) {
  if (settings_.on_failure != Settings::OnFailure::end) return;
  hub_.monitor().end(exit_code, str_format("spawned step {} has failed, so step {} ends too",
                                           worlds_.at(id).started.step, hub_.nodes().step()));
}

void Family::ended(WorldId id) {
  server_.value().serve_pending();
  World &world = worlds_.at(id);
  const int status = process::reap(world.launcher);
  if (world.spawner) {
    hub_.rpc().reply(*world.spawner, {},
                     {MUSTER_ERR_SYSTEM, "its launcher " + describe_status(status)});
  } else {
    highest_exit_code_ = std::max(highest_exit_code_, exit_code_of(status));
    if (!world.has_reported) failed(id, std::max(exit_code_of(status), 1));
  }
  for (const Caller caller : world.awaiting_end) hub_.rpc().reply(caller);
  std::erase_if(barriers_, [&](const auto &entry) {
    const auto members = wire::decode<wire::spawn::Barrier>(entry.first).members;
    if (std::none_of(members.begin(), members.end(),
                     [id](const auto &some) { return some.world == id; }))
      return false;
    for (const Caller caller : entry.second)
      hub_.rpc().reply(caller, {}, {MUSTER_ERR_LOST, "a spawned step has ended"});
    return true;
  });
  placement_.value().give_back(world.hosts);
  worlds_.erase(id);
  hub_.monitor().set_relatives({.has_any = !worlds_.empty()});
}

void Family::on_verdict(int exit_code) {
  verdict_ = std::max(exit_code, 1);
  for (const auto &[id, world] : worlds_) links_.send(kFirstWorld + id, End{*verdict_});
}

// Worlds are still running only if this step was killed. SIGTERM makes srun kill its step.
int Family::finish() {
  const Time deadline = Clock::now() + timeouts::kSpawnedExit;
  for (const auto &[id, world] : worlds_) ::kill(world.launcher, SIGTERM);
  for (const auto &[id, world] : worlds_) {
    const auto left = std::max(std::chrono::ceil<Duration>(deadline - Clock::now()), Duration());
    if (!wait_ready(world.handle.get(), POLLIN, left)) ::kill(world.launcher, SIGKILL);
  }
  return highest_exit_code_;
}

void Family::add_to(wire::status::Step &status) const {
  for (const auto &[id, world] : worlds_) {
    if (!world.spawner) status.children.push_back(world.started.step);
  }
}

}  // namespace muster::spawn
