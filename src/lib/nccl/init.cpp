#include "lib/nccl/init.hpp"

#include <atomic>
#include <csignal>
#include <utility>

#include "util/timeouts.hpp"

namespace muster::nccl {

namespace {

// A thread inherits its creator's signal mask, and the init thread must receive none of the
// program's signals.
class SignalsBlocked : NonCopyable {
 public:
  SignalsBlocked() {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  ~SignalsBlocked() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

struct InitThread::Shared {
  ncclComm *comm = nullptr;
  Error error;
  std::atomic<bool> may_block = true;
  std::promise<void> finished;

  // The thread lasts until `released` is ready, because it may have to abort the communicator.
  void run(Device device, InitArguments &arguments, const std::future<void> &released) {
    error = catch_error([&] {
      device.make_current();
      bool ready = begin_init(arguments, comm);
      may_block = false;
      while (!ready && released.wait_for(timeouts::kNcclPoll) == std::future_status::timeout) {
        ready = is_ready(comm);
      }
      if (ready) finish_init(comm);
    });
    may_block = false;
    finished.set_value();
    released.wait();
    if (comm != nullptr) abort(comm);
  }
};

InitThread::InitThread(Device device, InitArguments arguments)
    : shared_(std::make_shared<Shared>()), finished_(shared_->finished.get_future()) {
  const SignalsBlocked blocked;
  thread_ = std::thread(
      [shared = shared_, device, arguments = std::move(arguments),
       released = release_.get_future()]() mutable { shared->run(device, arguments, released); });
}

InitThread::~InitThread() {
  release_.set_value();
  if (shared_->may_block) {
    thread_.detach();
  } else {
    thread_.join();
  }
}

bool InitThread::wait(Duration timeout) {
  return finished_.wait_for(timeout) == std::future_status::ready;
}

const Error &InitThread::error() const { return shared_->error; }

ncclComm *InitThread::take() { return std::exchange(shared_->comm, nullptr); }

}  // namespace muster::nccl
