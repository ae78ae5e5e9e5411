#include "pmix/tasks.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "process/spawn.hpp"

namespace muster::pmix {

Tasks::Tasks(const wire::pmix::Brief &config) {
  size_t index = 0;
  for (const Rank rank : config.roster.at(config.node).ranks.list()) {
    handles_[rank] = process::open_process(config.pids.at(index++));
  }
}

void Tasks::kill(const RankSet &ranks) const {
  for (const auto &[rank, handle] : handles_) {
    if (handle && ranks.contains(rank)) {
      ::syscall(SYS_pidfd_send_signal, handle.get(), SIGKILL, nullptr, 0);
    }
  }
}

}  // namespace muster::pmix
