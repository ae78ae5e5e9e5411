#include "spawn/child_step.hpp"

#include <spawn.h>
#include <unistd.h>

#include <csignal>

#include "process/spawn.hpp"
#include "util/proc.hpp"

namespace muster::spawn {
namespace {

// Slurm's variables would give the new step the shape of the old.
std::vector<std::string> environment_for(const wire::spawn::Origin &origin,
                                         const std::string &host_file) {
  std::vector<std::string> entries{
      str_format("{}={}", wire::spawn::kOriginVariable, to_hex(wire::encode(origin))),
      "SLURM_HOSTFILE=" + host_file};
  const Bytes own = proc::read(::getppid(), "environ");
  for (const View entry : split(own, View("\0", 1))) {
    const bool is_for_a_launcher =
        entry.starts_with("SLURM_") || entry.starts_with("_SLURM") || entry.starts_with("SRUN_") ||
        entry.starts_with("MUSTER_OPTIONS=") || entry.starts_with("MUSTER_RETRY_REPORT=");
    if (!is_for_a_launcher || entry.starts_with("SLURM_CONF")) entries.emplace_back(entry);
  }
  return entries;
}

std::vector<char *> pointers_to(std::vector<std::string> &words) {
  std::vector<char *> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string &word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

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
  constexpr int kHostFd = 3;
  std::vector<std::string> environment =
      environment_for(origin, str_format("/proc/self/fd/{}", kHostFd));

  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, host_file.get(), kHostFd);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t none;
  ::sigemptyset(&none);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  const int error = ::posix_spawn(&pid, launcher.c_str(), &files, &attributes,
                                  pointers_to(command).data(), pointers_to(environment).data());
  ::posix_spawn_file_actions_destroy(&files);
  if (error != 0) fail_system("start " + command[0], error);
  return pid;
}

}  // namespace muster::spawn
