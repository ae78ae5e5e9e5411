// Owns an action that is due at some later time: dropping the alarm cancels it.
#pragma once

#include <memory>

#include "util/types.hpp"

namespace muster {

class Cancellable : NonCopyable {
 public:
  virtual ~Cancellable() = default;
};

// The action may drop its own alarm.
using Timer = std::unique_ptr<Cancellable>;

}  // namespace muster
