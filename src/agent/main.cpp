// muster-agent: one for each node of a step, running as the job's user.
#include "agent/agent.hpp"
#include "launch/daemon.hpp"

int main() {
  using namespace muster;
  using namespace wire::launch;
  return muster::launch::run_daemon<AgentBrief>("muster-agent", [](AgentBrief brief) {
    agent::Agent(std::move(brief), Fd(kListenerFd), Fd(kControlFd)).run();
  });
}
