// The hub's interface to the launcher: srun, or `muster run`.
#pragma once

#include <string>
#include <vector>

#include "util/types.hpp"

namespace muster::step {

class Launcher : NonCopyable {
 public:
  virtual ~Launcher() = default;

  virtual void print_message(const std::string &line) = 0;
  // Sends the tasks SIGTERM, and SIGKILL after the setting `grace`.
  virtual void end_step(int exit_code) = 0;
  // The launcher answers later, and only about the hosts that Slurm has marked as down.
  virtual void ask_whether_down(const std::vector<std::string> & /*hosts*/) {}
  // The same about the hosts on which the step's tasks are running.
  virtual void ask_whether_running(const std::vector<std::string> & /*hosts*/) {}
  // Whether muster runs because it is the site's default, and not because the user asked for it.
  virtual bool is_site_default() const { return false; }
};

}  // namespace muster::step
