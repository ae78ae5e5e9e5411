// muster-agent: one for each node of a step, running as the job's user.
#include <fcntl.h>
#include <malloc.h>

#include "agent/agent.hpp"
#include "agent/await_config.hpp"
#include "process/daemon.hpp"
#include "util/limits.hpp"

int main() {
  using namespace muster;
  using namespace wire::launch;
  // Without these, malloc returns each fence's buffers to the kernel, and the next fence pays the
  // page faults again.
  ::mallopt(M_MMAP_THRESHOLD, limits::kMiB);
  ::mallopt(M_TRIM_THRESHOLD, 2 * limits::kMiB);
  return muster::process::run_daemon<AgentStart>("muster-agent", [](const AgentStart &start) {
    Fd exit_events(::fcntl(kExitEventsFd, F_GETFD) < 0 ? -1 : kExitEventsFd);
    std::optional<AgentConfig> config = agent::await_config(start);
    if (!config) return;
    // The launcher kills an agent whose control socket has closed, so one copy must stay open until
    // the agent has removed its files.
    const Fd control(kControlFd);
    agent::Agent(std::move(*config), Fd(kListenerFd), duplicate(kControlFd), std::move(exit_events))
        .run();
  });
}
