#include "host/topology_scan.hpp"

#include <sys/wait.h>

#include <csignal>

#include "process/spawn.hpp"
#include "util/limits.hpp"
#include "util/log.hpp"
#include "util/socket.hpp"
#include "util/timeouts.hpp"
#include "util/wait_status.hpp"
#include "wire/frame.hpp"

namespace muster::host {

TopologyScan::TopologyScan(io::Loop &loop, const wire::launch::TopologyConfig &config, Done done)
    : done_(std::move(done)) {
  const Error error = catch_error([&] {
    auto [mine, theirs] = socket_pair();
    process_ = process::spawn(
        {.program = "muster-topology", .config = wire::encode(config), .control = theirs.get()});
    output_.emplace(loop, std::move(mine), static_cast<Handler &>(*this), limits::kMessage);
  });
  timer_ = loop.after(error ? Duration::zero() : timeouts::kTopologyScan, [this, error] {
    if (process_ != 0) ::kill(process_, SIGKILL);
    finish({}, error ? error.message : "it takes too long");
  });
}

// A process that is stuck in a driver cannot be waited for.
TopologyScan::~TopologyScan() {
  if (process_ == 0) return;
  ::kill(process_, SIGKILL);
  ::waitpid(process_, nullptr, WNOHANG);
}

void TopologyScan::on_progress() {
  const auto body = wire::peek_frame(output_->input(), limits::kMessage);
  if (!body) return;
  const auto topology = wire::decode<wire::launch::Topology>(*body);
  output_->consume(output_->input().size());
  finish(topology);
}

// The process is exiting, since it has closed its socket.
void TopologyScan::on_closed(int /*error_number*/) {
  finish({}, "muster-topology " + describe_status(process::reap(std::exchange(process_, 0))));
}

void TopologyScan::finish(const wire::launch::Topology &topology, View failure) {
  if (!done_) return;
  if (!failure.empty()) log_event("cannot scan the hardware, so each rank will: {}", failure);
  timer_.reset();
  std::exchange(done_, nullptr)(topology);
}

}  // namespace muster::host
