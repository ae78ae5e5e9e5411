#include "process/beside_launcher.hpp"

#include <spawn.h>
#include <unistd.h>

#include <csignal>

#include "util/error.hpp"
#include "util/proc.hpp"

namespace muster::process {
namespace {

// Slurm's variables would give a new step the shape of the old.
void add_launchers_variables(std::vector<std::string> &entries) {
  const Bytes own = proc::read(::getppid(), "environ");
  for (const View entry : split(own, View("\0", 1))) {
    const bool is_for_a_launcher =
        entry.starts_with("SLURM_") || entry.starts_with("_SLURM") || entry.starts_with("SRUN_") ||
        entry.starts_with("MUSTER_OPTIONS=") || entry.starts_with("MUSTER_RETRY_REPORT=");
    if (!is_for_a_launcher || entry.starts_with("SLURM_CONF")) entries.emplace_back(entry);
  }
}

std::vector<char *> pointers_to(std::vector<std::string> &words) {
  std::vector<char *> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string &word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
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
