#include "pmix/handoff.hpp"

#include <sys/socket.h>

#include <condition_variable>
#include <mutex>

#include "util/error.hpp"

namespace muster::pmix {
namespace {

// In steps, so that time spent suspended does not count.
constexpr Duration kStep = std::chrono::seconds(1);
constexpr int kSteps = 60;

std::mutex mutex;
std::condition_variable taken;
Fd waiting;

Fd take_waiting() {
  const std::lock_guard lock(mutex);
  taken.notify_one();
  return std::move(waiting);
}

}  // namespace

void hand_over(Fd client, const Address &libpmix) {
  if (!client) fail_system("receive a client's socket", EMFILE);
  std::unique_lock lock(mutex);
  waiting = std::move(client);
  const Fd knock = start_connect(libpmix);
  for (int step = 0; step < kSteps; ++step) {
    if (taken.wait_for(lock, kStep, [] { return !waiting; })) return;
  }
  fail(MUSTER_ERR_UNSUPPORTED, "this libpmix does not take its connections through accept()");
}

}  // namespace muster::pmix

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc uses reserved names.
extern "C" int accept(int listener, sockaddr *address, socklen_t *size) {
  if (!muster::Fd(::accept4(listener, address, size, SOCK_CLOEXEC))) return -1;
  muster::Fd client = muster::pmix::take_waiting();
  if (!client) errno = EAGAIN;
  return client.release();
}
