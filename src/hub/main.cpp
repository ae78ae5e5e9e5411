// muster-hub: one for each step, started by its launcher.
#include "hub/daemon.hpp"
#include "process/daemon.hpp"

int main() {
  using namespace muster;
  using namespace wire::launch;
  return muster::process::run_daemon<HubConfig>("muster-hub", [](const HubConfig &config) {
    hub::Daemon(config, Fd(kListenerFd), Fd(kControlFd)).run();
  });
}
