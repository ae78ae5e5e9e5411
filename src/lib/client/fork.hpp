// What becomes of the library in a forked child.
//
// The child has copies of its parent's objects, perhaps locked or half changed by threads that it
// lacks. It neither uses nor destroys them, and makes its own. It also lets go of their sockets, so
// that those close when the parent closes them.
#pragma once

#include <atomic>
#include <mutex>

#include "wire/local_connection.hpp"

namespace muster::client {

// How many forks lie between the process that loaded the library and this one.
extern std::atomic<uint32_t> fork_depth;

// Remembers which process made it. Asking takes no system call.
class OwnerProcess {
 public:
  bool is_inherited() const { return depth_ != fork_depth; }

  void check_not_inherited(View what) const {
    if (is_inherited()) fail_inherited(what);
  }

 private:
  [[noreturn]] static void fail_inherited(View what);

  uint32_t depth_ = fork_depth;
};

// fork() waits for this, so a child finds what it guards whole and unlocked. Hold it only briefly.
std::mutex &fork_mutex();

// This process's own T. It is never destroyed, for the sake of threads and handlers at exit.
template <class T>
T &per_process() {
  struct Instance {
    OwnerProcess owner;
    T value;
  };
  static std::atomic<Instance *> current = nullptr;
  Instance *seen = current;
  if (seen != nullptr && !seen->owner.is_inherited()) return seen->value;
  auto made = std::make_unique<Instance>();
  return current.compare_exchange_strong(seen, made.get()) ? made.release()->value : seen->value;
}

// While it lives, a forked child does not hold this socket open. It must go before the socket does.
class DropOnFork {
 public:
  explicit DropOnFork(int socket);
  DropOnFork(DropOnFork &&other) noexcept : socket_(std::exchange(other.socket_, -1)) {}
  DropOnFork &operator=(DropOnFork other) noexcept {
    std::swap(socket_, other.socket_);
    return *this;
  }
  ~DropOnFork();

 private:
  int socket_;
};

// A socket that a forked child does not hold open.
class PrivateSocket {
 public:
  explicit PrivateSocket(Fd socket = {}) : socket_(std::move(socket)) {}
  PrivateSocket(PrivateSocket &&) = default;
  PrivateSocket &operator=(PrivateSocket &&other) noexcept {
    drop_ = std::move(other.drop_);
    socket_ = std::move(other.socket_);
    return *this;
  }

  explicit operator bool() const { return static_cast<bool>(socket_); }
  const Fd &fd() const { return socket_; }
  int get() const { return socket_.get(); }

  Fd take() {
    drop_ = DropOnFork(-1);
    return std::move(socket_);
  }

 private:
  Fd socket_;
  DropOnFork drop_{socket_.get()};
};

// The same for a connection to the agent.
class PrivateConnection : public wire::local::Connection, NonCopyable {
 public:
  using Connection::Connection;

 private:
  DropOnFork drop_{socket()};
};

}  // namespace muster::client
