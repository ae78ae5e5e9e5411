// Gets a process's Python frames from py-spy, which reads them without stopping the process.
#pragma once

#include <sys/types.h>

#include "unwind/frame.hpp"

namespace muster::unwind {

struct PythonThread {
  std::string name;
  Frames frames;
};

// The main thread first. Throws, with what to do about it, if py-spy is missing or fails.
std::vector<PythonThread> python_threads(pid_t process);

}  // namespace muster::unwind
