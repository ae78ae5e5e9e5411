#include "proto/pmix/frontend.hpp"

#include <unistd.h>

#include "io/peer_owner.hpp"
#include "process/spawn.hpp"
#include "util/log.hpp"
#include "util/socket.hpp"
#include "util/wait_status.hpp"
#include "wire/frame.hpp"

namespace muster::pmix {

Frontend::Frontend(io::Loop &loop, core::Node &node)
    : Frontend(loop, node, listen_tcp("127.0.0.1", {})) {}

Frontend::Frontend(io::Loop &loop, core::Node &node, Fd listener)
    : loop_(loop),
      node_(node),
      service_(node),
      port_(local_address(listener.get()).port),
      listener_(
          loop, std::move(listener), [this](Fd client) { accept(std::move(client)); },
          [](const Error &error) { throw Exception(error); }) {}

void Frontend::task_started(Rank rank, pid_t pid) {
  pids_[rank] = pid;
  start_when_ready();
}

void Frontend::task_exited(Rank rank) {
  service_.rank_exited(rank);
  task_started(rank, 0);
}

// libpmix itself would believe whatever uid a client claims.
void Frontend::accept(Fd client) {
  if (!io::is_own_user(client, "PMIx")) return;
  set_no_delay(client.get());
  if (server_) return hand_over(std::move(client));
  waiting_.push_back(std::move(client));
  start_when_ready();
}

// The server needs every task's place in the step, and the CPUs that each local one is bound to.
void Frontend::start_when_ready() {
  const RankSet &ranks = node_.identity().entry.ranks;
  if (waiting_.empty() || pids_.size() < ranks.size() || std::exchange(starting_, true)) return;
  node_.with_layout(ranks.front(), [this](const Error &error, const step::Layout *layout) {
    if (error) throw Exception(error);
    start(*layout);
  });
}

void Frontend::start(const step::Layout &layout) {
  wire::pmix::Brief config;
  config.step = node_.identity().step;
  config.node = node_.identity().id;
  config.size = layout.size();
  config.roster = layout.roster();
  for (const auto &[rank, pid] : pids_) config.pids.push_back(pid);

  auto [mine, theirs] = socket_pair();
  server_pid_ = process::spawn({.program = "muster-pmix",
                                .config = wire::encode(config),
                                .control = theirs.get(),
                                .keeps_stderr = true});
  log_event("started the PMIx server, as process {}", server_pid_);
  server_.emplace(loop_, std::move(mine), static_cast<Handler &>(*this),
                  wire::kFrameHeader + limits::kMessage);
  service_.server_started([this](const auto &message) { server_->write(wire::frame(message)); });
  for (Fd &client : std::exchange(waiting_, {})) hand_over(std::move(client));
}

void Frontend::hand_over(Fd client) {
  server_->write(wire::frame(wire::pmix::ToServer(wire::pmix::Connection{})), nullptr,
                 std::move(client));
}

void Frontend::catch_up() {
  if (server_) server_->catch_up();
}

void Frontend::on_progress() {
  while (const auto body = wire::peek_frame(server_->input(), limits::kMessage)) {
    service_.receive(wire::decode<wire::pmix::ToAgent>(*body));
    server_->consume(wire::kFrameHeader + body->size());
  }
}

// Later, as this may be found while catching up for a rank's exit, which the hub must still hear
// of.
void Frontend::on_closed(int /*error*/) {
  loop_.post([status = process::reap(server_pid_)] {
    // The loader exits with 127.
    fail(MUSTER_ERR_LOST, "its PMIx server {}{}", describe_status(status),
         exit_code_of(status) == 127 ? "; is libpmix installed on that node?" : "");
  });
}

}  // namespace muster::pmix
