#include "io/daemon.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

namespace muster::io {

Bytes start_daemon(View name) {
  namespace launch = wire::launch;
  if (::fcntl(launch::kBriefFd, F_GET_SEALS) < 0) {
    fail(MUSTER_ERR_ARGUMENT, "{} is started by srun or `muster run`, not by hand", name);
  }
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  const Fd file(launch::kBriefFd);
  Bytes brief = read_all(file.get());
  wire::common_version(launch::kVersions, name, wire::decode<wire::Versions>(brief), "the plugin");
  return brief;
}

}  // namespace muster::io
