#include "spawn/child_step.hpp"

#include <unistd.h>

#include "process/beside_launcher.hpp"
#include "process/spawn.hpp"

namespace muster::spawn {

// The step overlaps the others and is bound to no CPU, so it never waits for one, and the kernel
// finds those that are free.
pid_t start_child_step(const wire::spawn::Origin &origin, const std::vector<std::string> &hosts,
                       bool under_srun) {
  const std::string launcher = str_format("/proc/{}/exe", ::getppid());
  std::vector<std::string> command{"muster", "run"};
  if (under_srun) {
    command = {"srun",
               "--jobid=" + origin.first_step.substr(0, origin.first_step.find('.')),
               "--quiet",
               "--overlap",
               "--overcommit",
               "--whole",
               "--distribution=arbitrary",
               "--mpi=none",
               "--muster",
               "--input=none",
               "--chdir=/",
               "--job-name=muster-spawn"};
  }
  if (origin.allocation.can_bind) command.emplace_back("--cpu-bind=none");
  command.insert(command.end(),
                 {str_format("--ntasks={}", hosts.size()), process::path_of("muster-spawned")});
  const std::string list = join(hosts, "\n") + "\n";
  const Fd host_file = memory_file("muster-hosts", list.size());
  write_all(host_file.get(), list);
  return process::start_beside_launcher(
      {.path = launcher,
       .words = command,
       .variables = {str_format("{}={}", wire::spawn::kOriginVariable,
                                to_hex(wire::encode(origin))),
                     str_format("SLURM_HOSTFILE=/proc/self/fd/{}", process::kAttachedFd)},
       .attached = host_file.get()});
}

}  // namespace muster::spawn
