#include "lib/comm/zero_copy.hpp"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <csignal>

#include "util/limits.hpp"

namespace muster::comm {
namespace {

// Fewer bytes than this are copied as quickly as they are spliced.
constexpr size_t kMinSplice = 64 * limits::kKiB;
constexpr size_t kLargestPipe = limits::kMiB;
// For all ranks of a node: a quarter of the kernel's default limit on a user's pipes.
constexpr size_t kNodePipeBudget = 16 * limits::kMiB;

// splice() has no MSG_NOSIGNAL. So the thread blocks SIGPIPE, and consumes one that the call
// raised.
ssize_t splice_without_sigpipe(int pipe, int socket, size_t size) {
  sigset_t broken_pipe;
  sigset_t before;
  ::sigemptyset(&broken_pipe);
  ::sigaddset(&broken_pipe, SIGPIPE);
  ::pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  const ssize_t sent = ::splice(pipe, nullptr, socket, nullptr, size, SPLICE_F_NONBLOCK);
  const int error = errno;
  // SIGPIPE can also be raised by a call that has sent some of the bytes.
  if (sent < 0 ? error == EPIPE : static_cast<size_t>(sent) < size) {
    const timespec at_once{};
    siginfo_t signal{};
    // If the program itself had blocked SIGPIPE, a pending one is left for the program.
    if (::sigismember(&before, SIGPIPE) == 0) ::sigtimedwait(&broken_pipe, &signal, &at_once);
  }
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  errno = error;
  return sent;
}

}  // namespace

bool ZeroCopyPipe::open() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) return false;
  read_end_ = Fd(ends[0]);
  write_end_ = Fd(ends[1]);
  const size_t size = std::min(kLargestPipe, std::bit_floor(kNodePipeBudget / ranks_));
  return size >= kMinSplice && ::fcntl(ends[1], F_SETPIPE_SZ, static_cast<int>(size)) >= 0;
}

std::nullopt_t ZeroCopyPipe::disable() {
  enabled_ = false;
  return std::nullopt;
}

std::optional<ssize_t> ZeroCopyPipe::send(int socket, View bytes) {
  if (!enabled_) return std::nullopt;
  if (in_pipe_ == 0) {
    if (bytes.size() < kMinSplice) return std::nullopt;
    if (!read_end_ && !open()) return disable();
    const iovec pages{const_cast<char *>(bytes.data()), bytes.size()};
    const ssize_t taken = ::vmsplice(write_end_.get(), &pages, 1, SPLICE_F_NONBLOCK);
    if (taken <= 0) return disable();
    in_pipe_ = static_cast<size_t>(taken);
  }
  const ssize_t sent = splice_without_sigpipe(read_end_.get(), socket, in_pipe_);
  if (sent < 0 && (errno == EINVAL || errno == ENOSYS || errno == EPERM)) return disable();
  if (sent > 0) in_pipe_ -= static_cast<size_t>(sent);
  return sent;
}

}  // namespace muster::comm
