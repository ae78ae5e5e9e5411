// muster-hub: one for each step, started by its launcher.
#include "hub/server.hpp"
#include "launch/daemon.hpp"

int main() {
  using namespace muster;
  using namespace wire::launch;
  return muster::launch::run_daemon<HubBrief>("muster-hub", [](const HubBrief &brief) {
    hub::Server(brief, Fd(kListenerFd), Fd(kControlFd)).run();
  });
}
