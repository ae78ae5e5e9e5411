// The state that a PMI library keeps between its init and its finalize. PMI has no handles.
#pragma once

#include <mutex>

#include "lib/client/fork.hpp"
#include "lib/compat/boundary.hpp"
#include "util/fd.hpp"

namespace muster::compat {

// Each call holds a shared_ptr to the state, so a finalize in another thread cannot destroy the
// state during the call.
template <class State>
class Current : NonCopyable {
 public:
  // A forked child gets a new instance, which is not open.
  static Current &instance() { return client::per_process<Current>(); }

  // Does nothing the second time. PMI has no way to return a message, so a failure is printed.
  void open() {
    const std::lock_guard lock(mutex_);
    if (state_) return;
    if (const Error error = catch_error([&] { state_ = std::make_shared<State>(); })) {
      print_message(error.message);
      throw Exception(error);
    }
  }

  std::shared_ptr<State> take() {
    const std::lock_guard lock(mutex_);
    return std::move(state_);
  }

  // Null unless open.
  std::shared_ptr<State> find() {
    const std::lock_guard lock(mutex_);
    return state_;
  }

  std::shared_ptr<State> get(Code otherwise) {
    std::shared_ptr<State> state = find();
    require(state != nullptr, otherwise);
    return state;
  }

 private:
  std::mutex mutex_;
  std::shared_ptr<State> state_;
};

}  // namespace muster::compat
