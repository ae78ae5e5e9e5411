// Owns an action that is due at some later time: dropping the alarm cancels it.
#pragma once

#include <memory>

#include "util/types.hpp"

namespace muster {

class Scheduled : Pinned {
 public:
  virtual ~Scheduled() = default;
};

// The action may drop its own alarm.
using Alarm = std::unique_ptr<Scheduled>;

}  // namespace muster
