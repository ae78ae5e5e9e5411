#include "hub/mpi_ports.hpp"

#include <poll.h>

#include "kvs/names.hpp"
#include "process/beside_launcher.hpp"
#include "process/spawn.hpp"
#include "util/socket.hpp"
#include "util/timeouts.hpp"
#include "wire/open_mpi_ports.hpp"

namespace muster::hub {
namespace {

// Telling one port's owner can use up a step number of its job.
constexpr size_t kMostTriedPorts = 16;

}  // namespace

MpiPorts::MpiPorts(step::Transport &transport, step::RpcServer &rpc) : rpc_(rpc) {
  transport.on<step::RpcRequest>([this](NodeId from, const step::RpcRequest &request) {
    follow({from, request.id}, request);
  });
  rpc.on(step::Method::refuse_port,
         [this](step::RpcServer::Caller caller, const step::RpcRequest &request) {
           tell_owner(request.key);
           rpc_.reply(caller);
         });
}

void MpiPorts::tell_owner(View key) {
  if (commands_.size() == kMostTriedPorts || commands_.contains(Bytes(key))) return;
  auto [mine, theirs] = socket_pair();
  process::start_beside_launcher({.path = process::path_of_command(),
                                  .words = {"muster", "status", "--tried-port=" + Bytes(key)},
                                  .output = theirs.get()});
  commands_.emplace(key, std::move(mine));
}

void MpiPorts::finish() const {
  const Time deadline = Clock::now() + timeouts::kTellPortOwner;
  for (const auto &[key, socket] : commands_) {
    const auto left = std::chrono::ceil<Duration>(deadline - Clock::now());
    if (left > Duration::zero()) wait_ready(socket.get(), POLLIN, left);
  }
}

// An accept that has been met unpublishes the name.
void MpiPorts::follow(step::RpcServer::Caller caller, const step::RpcRequest &request) {
  if (request.method == step::Method::await_name && pmix::is_connect_key(request.key)) {
    accepts_[Bytes(request.key)] = caller;
    fail_if_tried(Bytes(request.key));
  } else if (request.method == step::Method::unpublish_name) {
    accepts_.erase(Bytes(request.key));
  } else if (request.method == step::Method::cancel) {
    std::erase_if(accepts_, [&](const auto &entry) { return entry.second == caller; });
  }
}

void MpiPorts::was_tried(View key) {
  const Bytes name = kvs::pmix_name(key);
  if (tried_.size() == kMostTriedPorts) tried_.erase(tried_.begin());
  tried_.insert(name);
  fail_if_tried(name);
}

void MpiPorts::fail_if_tried(const Bytes &name) {
  if (accepts_.contains(name) && tried_.erase(name) > 0)
    rpc_.reply(accepts_.extract(name).mapped(), {}, pmix::other_step_error("accept"));
}

}  // namespace muster::hub
