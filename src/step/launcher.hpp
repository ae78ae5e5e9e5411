// srun, or `muster run`, as the hub sees it.
#pragma once

#include <string>

#include "util/types.hpp"

namespace muster::step {

class Launcher : NonCopyable {
 public:
  virtual ~Launcher() = default;

  virtual void print_message(const std::string &line) = 0;
  // Sends the tasks SIGTERM, and SIGKILL after the setting `grace`.
  virtual void end_step(int exit_code) = 0;
  // Whether the step runs under muster without having asked to.
  virtual bool is_site_default() const { return false; }
};

}  // namespace muster::step
