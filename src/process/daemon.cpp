#include "process/daemon.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

namespace muster::process {

Bytes start_daemon(View name) {
  using namespace wire::launch;
  if (::fcntl(kConfigFd, F_GET_SEALS) < 0) {
    fail(MUSTER_ERR_ARGUMENT, "{} is started by srun or `muster run`, not by hand", name);
  }
  // Shared memory counts as a file.
  for (const auto resource : {RLIMIT_NOFILE, RLIMIT_FSIZE}) {
    if (rlimit limit{}; ::getrlimit(resource, &limit) == 0) {
      limit.rlim_cur = limit.rlim_max;
      ::setrlimit(resource, &limit);
    }
  }
  // They are not for the programs that the daemon starts.
  for (const int fd : {kListenerFd, kControlFd, kExitEventsFd}) ::fcntl(fd, F_SETFD, FD_CLOEXEC);
  const Fd file(kConfigFd);
  return read_all(file.get());
}

}  // namespace muster::process
