// Runs one rank's NCCL init on a thread of its own, so that the caller can learn of lost ranks
// meanwhile.
//
// NCCL's `blocking = 0` would allow that too, but the setting stays with the communicator: every
// later call may then return before its work is even queued, which few programs are written for.
#pragma once

#include <future>
#include <thread>

#include "lib/nccl/device.hpp"
#include "lib/nccl/library.hpp"
#include "util/error.hpp"

namespace muster::nccl {

class InitThread : NonCopyable {
 public:
  InitThread(Device device, InitArguments arguments);
  // Makes the thread abort the communicator, unless take() was called. A thread that is blocked in
  // NCCL cannot be cancelled: it is detached, and aborts the communicator if NCCL ever returns.
  ~InitThread();

  // False if the init has not finished after `timeout`.
  bool wait(Duration timeout);

  // Call these two only after wait() has returned true.
  const Error &error() const;
  ncclComm *take();

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  std::future<void> finished_;
  std::promise<void> release_;
  std::thread thread_;
};

}  // namespace muster::nccl
