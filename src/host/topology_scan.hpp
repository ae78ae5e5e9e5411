// Runs muster-topology, without blocking. hwloc's plugins load GPU drivers and can be slow or
// crash, and the agent is linked statically, so the scan is a process of its own.
#pragma once

#include "io/stream.hpp"
#include "wire/launch.hpp"

namespace muster::host {

class TopologyScan : io::Stream::Handler {
 public:
  // Gets an empty topology if the scan fails, after the reason has been logged.
  using Done = std::function<void(const wire::launch::Topology &)>;

  // `done` is called once, and never before this returns.
  TopologyScan(io::Loop &loop, const wire::launch::TopologyConfig &config, Done done);
  ~TopologyScan() override;

 private:
  void on_progress() override;
  void on_closed(int error_number) override;
  void finish(const wire::launch::Topology &topology, View failure = {});

  Done done_;
  pid_t process_ = 0;
  std::optional<io::Stream> output_;
  Timer timer_;
};

}  // namespace muster::host
