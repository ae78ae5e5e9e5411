// What protocols need from the machine that the agent runs on. This base class is a machine that
// has nothing to offer, which suits tests. The agent uses host::Machine.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>

#include "util/timer.hpp"
#include "wire/launch.hpp"

namespace muster::core {

class Host : NonCopyable {
 public:
  // Whatever could not be found out is empty.
  struct Facts {
    struct Binding {
      // "0-3,8"
      std::string cpus;
      // The sockets, caches and cores that those CPUs belong to, as Open MPI reads them.
      std::string locality;
    };

    // hwloc's XML, and a file that holds it.
    std::string topology;
    std::string topology_file;
    std::map<Rank, Binding> bindings;
    // The first task's arguments, joined by spaces.
    std::string command;
    uint32_t user = 0;
  };

  // Dropping it removes the files.
  using Cleanup = std::unique_ptr<Cancellable>;

  virtual ~Host() = default;

  // The first call starts a scan of the hardware. The facts last as long as this object.
  virtual void with_facts(const std::function<void(const Facts &)> &done) {
    static const Facts none;
    done(none);
  }

  // Makes a subdirectory of the step's private directory, and returns its path; empty on failure.
  virtual std::string make_directory(View /*name*/) { return {}; }
  // The same for the step's private directory in shared memory.
  virtual std::string make_shared_directory() { return {}; }
  // The files are also removed if the agent is killed. Throws past the limit of cleanups.
  virtual Cleanup add_cleanup(const wire::launch::Removal & /*removal*/) { return nullptr; }

  // 0 if the task is not running.
  virtual pid_t task_process(Rank /*rank*/) const { return 0; }
  virtual bool is_running(pid_t /*process*/) const { return false; }
  // Whether the absolute path, which need not exist, means the same to that process as to the
  // agent. In a container it may not.
  virtual bool sees_the_same(pid_t /*process*/, const std::string & /*path*/) const {
    return false;
  }
  // Makes the application's directory and program absolute, as that process would find them. Throws
  // if either is missing.
  virtual void locate(pid_t /*process*/, wire::spawn::Application & /*application*/) const {}
  // Kills a process that has aborted, if it does not exit by itself.
  virtual void end_aborted(pid_t /*process*/) {}
};

}  // namespace muster::core
