// muster-cleanup: removes what a step has left whose agent was killed. It runs as the job's user.
#include "host/directory.hpp"
#include "process/daemon.hpp"

int main() {
  using muster::wire::launch::CleanupConfig;
  return muster::process::run_daemon<CleanupConfig>(
      "muster-cleanup",
      [](const CleanupConfig &config) { muster::host::clean_up(config.directory); });
}
