// muster-hub: one for each step, started by its launcher.
#include "hub/server.hpp"
#include "io/daemon.hpp"

int main() {
  using namespace muster;
  namespace launch = wire::launch;
  const Fault fault = attempt([] {
    const auto brief = wire::decode<launch::HubBrief>(io::start_daemon("muster-hub"));
    hub::Server(brief, Fd(launch::kListenerFd), Fd(launch::kControlFd)).run();
  });
  if (fault) say(fault.message);
  return fault ? 1 : 0;
}
