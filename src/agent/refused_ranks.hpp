// Finds the PyTorch and JAX ranks that wait for rank 0 to start its server, and reports their wait.
// Such a rank has no connection to observe, and rank 0's agent may have ended with its tasks.
//
// 1. The kernel tells that a connection to the server was refused, but not whose it was.
// 2. Each process of a rank that has no connection becomes a suspect, for as long as it is idle.
// 3. A suspect waits if it has loaded the framework, and its stack does not show it elsewhere.
#pragma once

#include "stacks/node_sampler.hpp"
#include "util/proc.hpp"

namespace muster::agent {

struct Framework {
  // The function in which its ranks meet.
  View start_up;
  // A part of the path of one of its shared libraries.
  View library;
};

inline constexpr Framework kTorch{"init_process_group", "/libtorch_cpu."};
inline constexpr Framework kJax{"jax.distributed.initialize", "/jaxlib/"};

class RefusedRanks : NonCopyable {
 public:
  RefusedRanks(io::Loop &loop, core::Node &node, stacks::Sampler &sampler,
               const Framework &framework);

  // Call when the latest socket to the server that the kernel destroyed is of this kind.
  void socket_closed(bool had_connected);
  // Brings the waits up to date. Call after each observation of the ranks' connections.
  void check();

 private:
  struct Suspect {
    Rank rank;
    proc::IdleMeter meter;
    bool has_been_examined = false;
    health::WaitHandle wait{};
  };

  bool may_wait(Rank rank) const;
  void add_suspects();
  void examine(const std::vector<wire::stacks::Sample> &samples);

  io::Loop &loop_;
  core::Node &node_;
  stacks::Sampler &sampler_;
  const Framework &framework_;
  Time refused_at_;
  std::map<pid_t, Suspect> suspects_;
  Timer timer_;
};

}  // namespace muster::agent
