// The single-threaded event loop of the agent and the hub. With nothing to do, it sleeps for good.
#pragma once

#include <functional>

#include "base/alarm.hpp"

namespace muster::io {

class Loop : Pinned {
 public:
  Loop();
  ~Loop();

  // Runs until stop(). What a callback throws comes out here.
  void run();
  void stop();

  Alarm after(Duration delay, std::function<void()> action);

  // Runs `action` once the current callback has returned. Any thread may call this.
  void post(std::function<void()> action);

  // Destroys an object later, for when one of its own callbacks is done with it.
  template <class T>
  void retire(std::unique_ptr<T> object) {
    post([kept = std::shared_ptr<T>(std::move(object))] {});
  }

 private:
  friend class Watch;
  struct State;

  std::unique_ptr<State> state_;
};

// Calls back for as long as a descriptor is ready. It does not own the descriptor, and must go
// before that is closed. An error or a hang-up counts as ready.
class Watch : Pinned {
 public:
  Watch(Loop &loop, int fd, std::function<void()> on_readable,
        std::function<void()> on_writable = {});
  ~Watch();

  // At first it wants neither.
  void want(bool reading, bool writing);

 private:
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace muster::io
