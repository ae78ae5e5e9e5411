// Makes the library safe in a forked child.
//
// The child has copies of its parent's objects, which other threads of the parent may have left
// locked or half changed. The child neither uses nor destroys these copies, and makes its own
// objects. It also drops the inherited sockets, so that they close when the parent closes them.
#pragma once

#include <atomic>
#include <mutex>

#include "wire/local_connection.hpp"

namespace muster::client {

// How many forks lie between the process that loaded the library and this one.
extern std::atomic<uint32_t> fork_depth;

// Records which process constructed the object. Checking takes no system call.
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

// fork() takes this mutex, so a child finds the guarded data consistent and unlocked. Hold it only
// briefly.
std::mutex &fork_mutex();

// The one T of this process: a forked child gets a new one. It is never destroyed, since threads
// and exit handlers may still use it at exit.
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

// While this object lives, a forked child does not hold the socket open. Destroy it before closing
// the socket.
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

// A connection to the agent that a forked child does not hold open.
class PrivateConnection : public wire::local::Connection, NonCopyable {
 public:
  using Connection::Connection;

 private:
  DropOnFork drop_{socket()};
};

}  // namespace muster::client
