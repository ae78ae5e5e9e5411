// One rank's NCCL init, on a thread of its own, so that the caller is free to hear of lost ranks.
//
// NCCL's `blocking = 0` would do that too, but it stays with the communicator: every later call on
// it may return before its work is even queued, which few programs are written for.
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
  // Has the communicator aborted unless it was taken. A thread that is blocked in NCCL cannot be
  // called back: it is left to do that if NCCL ever returns.
  ~InitThread();

  // False if NCCL is still at work after `patience`.
  bool wait(Duration timeout);

  // Only after wait() has returned true.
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
