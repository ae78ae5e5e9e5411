#include "process/subprocess.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "process/spawn.hpp"
#include "util/error.hpp"
#include "util/fd.hpp"
#include "util/timeouts.hpp"
#include "util/wait_status.hpp"

namespace muster::process {
namespace {

// Spawns `command` with its stdout and stderr on `output`. Returns 0, or an errno value.
int start(const std::vector<std::string> &command, const Fd &output, pid_t &pid) {
  const std::vector<char *> arguments = pointers_to(command);
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, output.get(), STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&files, output.get(), STDERR_FILENO);
  ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  const int error = ::posix_spawnp(&pid, arguments[0], &files, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&files);
  return error;
}

// Reads `pipe` into `output` until it closes. Returns false if it is still open after `timeout`.
bool drain(const Fd &pipe, std::string &output, Duration timeout) {
  const Time end = Clock::now() + timeout;
  std::array<char, 4096> chunk{};
  while (Clock::now() < end &&
         wait_ready(pipe.get(), POLLIN, std::chrono::ceil<Duration>(end - Clock::now()))) {
    const ssize_t got = ::read(pipe.get(), chunk.data(), chunk.size());
    if (got <= 0) return true;
    output.append(chunk.data(), static_cast<size_t>(got));
  }
  return false;
}

}  // namespace

std::string Outcome::error_summary() const {
  constexpr size_t kMostLines = 6;
  const std::vector<View> lines = split(output, "\n");
  std::vector<std::string> shown(lines.begin(), lines.end());
  if (shown.size() > kMostLines) shown.resize(kMostLines);
  if (!exit_code) shown.emplace_back("it did not finish in time");
  return shown.empty() ? str_format("it exited with code {}", *exit_code) : join(shown, "\n");
}

Outcome run_command(const std::vector<std::string> &command, Duration timeout) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail_system("make a pipe");
  const Fd pipe(ends[0]);
  pid_t pid = 0;
  if (const int error = start(command, Fd(ends[1]), pid); error != 0) {
    return {error == ENOENT ? 127 : 126, str_format("{}: {}", command[0], system_message(error))};
  }
  Outcome outcome;
  if (drain(pipe, outcome.output, timeout)) {
    outcome.exit_code = exit_code_of(reap(pid));
    return outcome;
  }
  ::kill(pid, SIGTERM);
  std::string discarded;
  drain(pipe, discarded, timeouts::kSubprocessTerm);
  ::kill(pid, SIGKILL);
  reap(pid);
  return outcome;
}

std::vector<std::string> lines_from(const std::vector<std::string> &command) {
  const Outcome outcome = run_command(command);
  if (!outcome.succeeded()) return {};
  const std::vector<View> lines = split(outcome.output, "\n");
  return {lines.begin(), lines.end()};
}

}  // namespace muster::process
