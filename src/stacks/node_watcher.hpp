// Reports a rank's wait inside MPI, NCCL, Gloo or JAX as a wait, for watch=on.
//
// A healthy loop can be in the same call at every look, so a wait needs proof that the call has not
// returned in between. Either the thread has not run at all, or a hardware breakpoint at the call's
// return address has not been reached.
//
// Where the kernel refuses breakpoints, a spinning rank has no such proof. Once the hub suspects a
// failure, it is enough that many looks in a row find the callers' local variables unchanged.
#pragma once

#include "stacks/node_sampler.hpp"
#include "util/proc.hpp"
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
    uint64_t caller_state;
    Fd breakpoint;
    // The main thread's scheduler statistics at the first look.
    Bytes runs;
    proc::IdleMeter meter;
    // It has run, and has no breakpoint. So only further looks can tell that it stays.
    bool is_unproven = false;
    int looks = 1;
    // Set once a look has found it in the call after the breakpoint was set.
    health::WaitHandle wait{};
  };

  enum class Evidence : uint8_t { moved, stayed, none };

  void schedule(Duration delay);
  void tick();
  void look(bool is_regular);
  void compare(const std::vector<wire::stacks::Sample> &samples, bool is_regular);
  health::WaitHandle report(const Suspect &suspect);
  void complain(const step::Notice &notice);
  Suspect suspect(const wire::stacks::Sample &sample);
  static Evidence check(pid_t process, Suspect &suspect);
  void drop_those_that_moved();

  io::Loop &loop_;
  core::Node &node_;
  Sampler &sampler_;
  // Between regular looks. Other looks only follow up on suspects.
  Duration pause_ = timeouts::kLongestLookPause;
  bool is_quiet_;
  bool is_failure_suspected_ = false;
  Time looked_at_ = Clock::now();
  size_t process_count_ = SIZE_MAX;
  bool is_looking_ = false;
  std::map<pid_t, Suspect> suspects_;
  Timer timer_;
};

}  // namespace muster::stacks
