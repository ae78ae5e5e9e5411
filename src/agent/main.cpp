// muster-agent: one for each node of a step, running as the job's user.
#include "agent/agent.hpp"
#include "io/daemon.hpp"

int main() {
  using namespace muster;
  namespace launch = wire::launch;
  const Fault fault = attempt([] {
    auto brief = wire::decode<launch::AgentBrief>(io::start_daemon("muster-agent"));
    agent::Agent(std::move(brief), Fd(launch::kListenerFd), Fd(launch::kControlFd)).run();
  });
  if (fault) say(fault.message);
  return fault ? 1 : 0;
}
