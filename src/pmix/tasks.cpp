#include "pmix/tasks.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

namespace muster::pmix {

Tasks::Tasks(const wire::pmix::Brief &brief) {
  size_t index = 0;
  for (const Rank rank : brief.roster.at(brief.node).ranks.list()) {
    handles_[rank] = Fd(static_cast<int>(::syscall(SYS_pidfd_open, brief.pids.at(index++), 0)));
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
