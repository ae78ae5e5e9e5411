// A thread in srun that carries out the hub's verdict: SIGTERM to the step, and SIGKILL after the
// grace period.
//
// The signals go through Slurm, which then ignores the signalled tasks when it records the step's
// exit code. Signalling srun instead would kill the tasks at once, or under --ignore-signals never.
#pragma once

#include <future>
#include <thread>

#include "launch/hub_process.hpp"

namespace muster::plugin {

class Terminator : NonCopyable {
 public:
  Terminator(launch::HubProcess &hub, uint32_t job, uint32_t step, Duration grace);
  // Shuts the hub down, which ends the thread.
  ~Terminator();

 private:
  void run();
  bool srun_exits_within(Duration time) const;
  void signal_step(int signal) const;

  launch::HubProcess &hub_;
  std::vector<uint32_t> jobs_;
  uint32_t step_;
  Duration grace_;
  std::promise<void> exiting_;
  std::future<void> has_exited_ = exiting_.get_future();
  std::thread thread_;
};

}  // namespace muster::plugin
