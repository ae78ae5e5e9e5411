#include "lib/client/fork.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include <set>

namespace muster::client {

std::atomic<uint32_t> fork_depth = 0;

namespace {

// Guarded by fork_mutex(). Never destroyed, since handles may be finalized at exit.
std::set<int> &private_sockets() {
  static auto *const sockets = new std::set<int>;
  return *sockets;
}

// Replaces each private socket by an unconnected one. The descriptor's number stays in use, because
// a call that was in progress when a signal handler forked will still close that number.
void drop_private_sockets() {
  if (private_sockets().empty()) return;
  const Fd unconnected(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  for (const int socket : private_sockets()) {
    if (::dup3(unconnected.get(), socket, O_CLOEXEC) < 0) ::close(socket);
  }
  private_sockets().clear();
}

void start_child() {
  ++fork_depth;
  drop_private_sockets();
  fork_mutex().unlock();
}

// Runs when the library is loaded, so that no fork is missed.
[[gnu::constructor]] void watch_forks() {
  ::pthread_atfork([] { fork_mutex().lock(); }, [] { fork_mutex().unlock(); }, start_child);
}

}  // namespace

void OwnerProcess::fail_inherited(View what) {
  fail(MUSTER_ERR_ARGUMENT, "{} does not survive fork(): call muster_init() in the child", what);
}

std::mutex &fork_mutex() {
  static constinit std::mutex mutex;
  return mutex;
}

DropOnFork::DropOnFork(int socket) : socket_(socket) {
  if (socket < 0) return;
  const std::lock_guard lock(fork_mutex());
  private_sockets().insert(socket);
}

DropOnFork::~DropOnFork() {
  if (socket_ < 0) return;
  const std::lock_guard lock(fork_mutex());
  private_sockets().erase(socket_);
}

}  // namespace muster::client
