#include "process/beside_launcher.hpp"

#include <spawn.h>
#include <unistd.h>

#include <csignal>

#include "util/error.hpp"
#include "util/proc.hpp"
#include "util/slurm_lists.hpp"

namespace muster::process {
namespace {

void add_launchers_variables(std::vector<std::string> &entries) {
  const Bytes own = proc::read(::getppid(), "environ");
  for (const View entry : split(own, View("\0", 1))) {
    const bool is_for_the_old_step = affects_slurm_requests(entry) ||
                                     entry.starts_with("MUSTER_OPTIONS=") ||
                                     entry.starts_with("MUSTER_RETRY_REPORT=");
    if (!is_for_the_old_step) entries.emplace_back(entry);
  }
}

}  // namespace

pid_t start_beside_launcher(Command command) {
  add_launchers_variables(command.variables);
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    if (command.output >= 0) ::posix_spawn_file_actions_adddup2(&files, command.output, stream);
  }
  if (command.attached >= 0)
    ::posix_spawn_file_actions_adddup2(&files, command.attached, kAttachedFd);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t none;
  ::sigemptyset(&none);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  const int error =
      ::posix_spawn(&pid, command.path.c_str(), &files, &attributes,
                    pointers_to(command.words).data(), pointers_to(command.variables).data());
  ::posix_spawn_file_actions_destroy(&files);
  if (error != 0) fail_system("start " + command.words.at(0), error);
  return pid;
}

}  // namespace muster::process
