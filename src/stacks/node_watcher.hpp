// Reports a rank's wait inside MPI, NCCL, Gloo or JAX as a wait, for watch=on.
//
// A healthy loop can be in the same call at every look, so a wait needs proof that the call has not
// returned in between. Either the thread has not run at all, or a hardware breakpoint at the call's
// return address has not been reached.
#pragma once

#include "stacks/node_sampler.hpp"
#include "util/timeouts.hpp"

namespace muster::stacks {

class Watcher : NonCopyable {
 public:
  Watcher(io::Loop &loop, core::Node &node, Sampler &sampler, const Settings &settings);

 private:
  // A process that was inside a call at the latest look.
  struct Suspect {
    Rank rank;
    std::string call;
    uint64_t return_address;
    Fd breakpoint{};
    // The main thread's scheduler statistics, and the process's CPU time, when last read.
    Bytes runs{};
    Duration cpu_time{};
    Time measured_at{};
    // Set once a look has found it in the call after the breakpoint was set.
    health::WaitHandle wait{};
  };

  void schedule(Duration delay);
  void tick();
  void look();
  void compare(const std::vector<wire::stacks::Sample> &samples);
  void complain(const step::Notice &notice);
  Suspect suspect(const wire::stacks::Sample &sample);
  static bool has_stayed(pid_t process, Suspect &suspect);
  void drop_those_that_moved();

  io::Loop &loop_;
  core::Node &node_;
  Sampler &sampler_;
  // Between looks.
  Duration pause_ = timeouts::kLongestLookPause;
  bool is_quiet_;
  Time looked_at_ = Clock::now();
  size_t process_count_ = SIZE_MAX;
  bool is_looking_ = false;
  std::map<pid_t, Suspect> suspects_;
  Timer timer_;
};

}  // namespace muster::stacks
