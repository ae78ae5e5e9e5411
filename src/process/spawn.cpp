#include "process/spawn.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <span>
#include <vector>

#include "installation.hpp"
#include "util/limits.hpp"
#include "wire/launch.hpp"

namespace muster::process {
namespace {

constexpr int kDescriptors = wire::launch::kExitEventsFd + 1;

struct ExecArguments {
  const char *path = nullptr;
  // What to put at descriptors 0, 1, 2 and so on. The last may be -1, for nothing.
  std::array<int, kDescriptors> sources{};
  const User *user = nullptr;
  // In memory that the child shares in any case.
  int *error = nullptr;
};

void close_from(int first) {
#ifdef SYS_close_range
  if (::syscall(SYS_close_range, first, ~0U, 0) == 0) return;
#endif
  const long limit = ::sysconf(_SC_OPEN_MAX);
  for (int fd = first; fd < limit; ++fd) ::close(fd);
}

// Shares the caller's memory until it execs, so it may only make system calls.
__attribute__((no_sanitize("address", "thread"))) int become_daemon(void *argument) {
  ExecArguments &exec = *static_cast<ExecArguments *>(argument);
  bool ready = ::chdir("/") == 0;
  // glibc's wrappers would change the ids of all of the caller's threads.
  if (const User *user = exec.user) {
    ready = ready && ::syscall(SYS_setgroups, user->groups.size(), user->groups.data()) == 0 &&
            ::syscall(SYS_setresgid, user->gid, user->gid, user->gid) == 0 &&
            ::syscall(SYS_setresuid, user->uid, user->uid, user->uid) == 0;
  }
  // Move the sources above the targets first, since one source's number may be another's target.
  const auto sources =
      std::span(exec.sources).first(kDescriptors - (exec.sources.back() < 0 ? 1 : 0));
  for (int &source : sources) source = ::fcntl(source, F_DUPFD, kDescriptors);
  int target = 0;
  for (const int source : sources) ready = ready && ::dup2(source, target++) >= 0;
  if (ready) {
    close_from(target);
    std::array<char *, 2> arguments{const_cast<char *>(exec.path), nullptr};
    ::execve(exec.path, arguments.data(), &arguments.back());
  }
  *exec.error = errno;
  return 127;
}

}  // namespace

// The command and the agent use the daemons that were installed with them, so `muster run` works in
// a tree that has been moved. In a plugin the running program is Slurm's, so the configured libexec
// folder is used.
std::string path_of(View daemon) {
  std::array<char, PATH_MAX> link{};
  const ssize_t length = ::readlink("/proc/self/exe", link.data(), link.size());
  const View self(link.data(), length < 0 ? 0 : length);
  std::string path;
  if (constexpr View kCommand = "/bin/muster"; self.ends_with(kCommand)) {
    path =
        str_format("{}/libexec/muster/{}", self.substr(0, self.size() - kCommand.size()), daemon);
  } else if (self.ends_with("/muster-agent") || self.ends_with("/muster-hub")) {
    path = str_format("{}/{}", self.substr(0, self.rfind('/')), daemon);
  }
  return ::access(path.c_str(), F_OK) == 0 ? path : str_format("{}/{}", kLibexecDir, daemon);
}

std::string path_of_command() {
  const std::string moved = path_of("../../bin/muster");
  return ::access(moved.c_str(), X_OK) == 0 ? moved : kCommandPath;
}

pid_t spawn(const Daemon &daemon) {
  const Fd config = memory_file("muster-config", daemon.config.size());
  write_all(config.get(), daemon.config);
  ::lseek(config.get(), 0, SEEK_SET);
  const Fd null = Fd::checked(::open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null");
  const auto output = [&](int own) {
    return daemon.keeps_output && ::fcntl(own, F_GETFD) == 0 ? own : null.get();
  };
  const std::string path = path_of(daemon.program);
  const Mapping error_page(memory_file("muster-error", sizeof(int)), Mapping::Access::write);
  ExecArguments exec{
      path.c_str(),
      {daemon.input < 0 ? null.get() : daemon.input, output(STDOUT_FILENO), output(STDERR_FILENO),
       config.get(), daemon.listener < 0 ? null.get() : daemon.listener, daemon.control,
       daemon.exit_events},
      daemon.user ? &*daemon.user : nullptr,
      reinterpret_cast<int *>(error_page.data())};

  constexpr size_t kStackSize = 64 * limits::kKiB;
  const auto stack = std::make_unique_for_overwrite<char[]>(kStackSize);
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  // A child that becomes another user must not share the caller's memory.
  const int flags =
      (daemon.user ? 0 : CLONE_VM) | CLONE_VFORK | SIGCHLD | (daemon.as_sibling ? CLONE_PARENT : 0);
  const pid_t pid = ::clone(become_daemon, stack.get() + kStackSize, flags, &exec);
  const int error = pid < 0 ? errno : *exec.error;
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);

  if (error == 0) return pid;
  if (pid > 0 && !daemon.as_sibling) reap(pid);
  fail_system("start " + path, error);
}

int reap(pid_t pid) {
  int status = 0;
  while (::waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

Fd open_process(pid_t pid) { return Fd(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0))); }

}  // namespace muster::process
