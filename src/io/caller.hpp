// One connection of a foreign protocol over TCP. Unlike a Client, it has not said which rank it is.
#pragma once

#include "util/types.hpp"

namespace muster::dialect {

// Neither function calls back.
class Caller : NonCopyable {
 public:
  virtual ~Caller() = default;

  virtual void send(View bytes) = 0;
  // After what has been sent.
  virtual void hang_up() = 0;
};

}  // namespace muster::dialect
