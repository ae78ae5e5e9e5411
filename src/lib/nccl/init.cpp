#include "lib/nccl/init.hpp"

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <utility>

#include "util/timeouts.hpp"

namespace muster::nccl {

// Happens once, and orders what came before it.
class Event {
 public:
  void set() {
    const std::lock_guard lock(mutex_);
    is_set_ = true;
    changed_.notify_all();
  }

  bool wait(Duration timeout) {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, timeout, [this] { return is_set_; });
  }

  void wait() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return is_set_; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_set_ = false;
};

namespace {

// A thread starts with its creator's mask, and this one must take none of the program's signals.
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
  Event finished;
  Event released;

  // The thread lasts until it is dismissed, because it may have to abort the communicator.
  void run(Device device, InitArguments &arguments) {
    error = catch_error([&] {
      device.make_current();
      bool ready = begin_init(arguments, comm);
      may_block = false;
      while (!ready && !released.wait(timeouts::kNcclPoll)) ready = is_ready(comm);
      if (ready) finish_init(comm);
    });
    may_block = false;
    finished.set();
    released.wait();
    if (comm != nullptr) abort(comm);
  }
};

InitThread::InitThread(Device device, InitArguments arguments)
    : shared_(std::make_shared<Shared>()) {
  const SignalsBlocked blocked;
  thread_ = std::thread([shared = shared_, device, arguments = std::move(arguments)]() mutable {
    shared->run(device, arguments);
  });
}

InitThread::~InitThread() {
  shared_->released.set();
  if (shared_->may_block) {
    thread_.detach();
  } else {
    thread_.join();
  }
}

bool InitThread::wait(Duration timeout) { return shared_->finished.wait(timeout); }

const Error &InitThread::error() const { return shared_->error; }

ncclComm *InitThread::take() { return std::exchange(shared_->comm, nullptr); }

}  // namespace muster::nccl
