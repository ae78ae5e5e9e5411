#include "unwind/polling.hpp"

#include <thread>

#include "util/breakpoint.hpp"
#include "util/timeouts.hpp"

namespace muster::unwind {

// Three at a time, which leaves one breakpoint for watch=on.
void PollWatcher::add(wire::stacks::Sample &sample, const NativeProcess &process, View library) {
  constexpr std::array<View, 9> kCalls{"MPI_Test",     "MPI_Testall",  "MPI_Testany",
                                       "MPI_Testsome", "MPI_Iprobe",   "MPI_Improbe",
                                       "MPI_Win_test", "MPI_Parrived", "MPI_Request_get_status"};
  for (size_t at = 0; at < kCalls.size(); ++at) {
    if (const auto symbol = process.symbol(library, "P" + std::string(kCalls.at(at))))
      turns_.at(at % turns_.size()).push_back({&sample, kCalls.at(at), symbol->address});
  }
}

void PollWatcher::watch() const {
  for (const std::vector<Target> &targets : turns_) {
    if (targets.empty()) continue;
    std::vector<Fd> counters;
    counters.reserve(targets.size());
    for (const Target &target : targets)
      counters.push_back(count_first_arrival(target.sample->process.pid, target.address));
    std::this_thread::sleep_for(timeouts::kWatchPolls);
    for (size_t at = 0; at < targets.size(); ++at) {
      if (counters[at] && has_arrived(counters[at]))
        targets[at].sample->stack.call = targets[at].call;
    }
  }
}

}  // namespace muster::unwind
