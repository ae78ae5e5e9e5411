// A Timer owns an action that is due at some later time. Destroying the Timer cancels the action.
#pragma once

#include <memory>

#include "util/types.hpp"

namespace muster {

class Cancellable : NonCopyable {
 public:
  virtual ~Cancellable() = default;
};

// The action may destroy its own Timer.
using Timer = std::unique_ptr<Cancellable>;

}  // namespace muster
