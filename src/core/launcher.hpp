// srun, or `muster run`, as the hub sees it.
#pragma once

#include <string>

#include "base/types.hpp"

namespace muster::core {

class Launcher : Pinned {
 public:
  virtual ~Launcher() = default;

  virtual void say(const std::string &line) = 0;
  virtual void end_step(int exit_code) = 0;
};

}  // namespace muster::core
