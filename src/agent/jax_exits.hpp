// Finds JAX ranks whose script has ended. Even after an exception, such a process keeps its
// connections open and waits five minutes for the other ranks, which may be waiting for it.
//
// Its main thread then never runs. So a rank's stack is taken only once that thread has slept for a
// while, and not again until it has run. That while doubles each time, so a healthy job pays
// little.
#pragma once

#include "stacks/node_sampler.hpp"
#include "util/timeouts.hpp"

namespace muster::agent {

class JaxExits : NonCopyable {
 public:
  explicit JaxExits(stacks::Sampler &sampler) : sampler_(sampler) {}

  void follow(Rank rank, pid_t process, std::weak_ptr<health::RankTable::Program> program);
  // Call every few seconds.
  void check();

 private:
  struct Followed {
    Rank rank;
    std::weak_ptr<health::RankTable::Program> program;
    Duration look_after = timeouts::kFirstJaxSleep;
    // The main thread's scheduler statistics, and since when they have been the same.
    Bytes runs{};
    Time asleep_since{};
    bool has_been_looked_at = false;
  };

  void report(const std::vector<wire::stacks::Sample> &samples);

  stacks::Sampler &sampler_;
  std::map<pid_t, Followed> followed_;
};

}  // namespace muster::agent
