// Finds the MPI ranks that poll. One that sleeps between its calls is hardly ever seen inside one,
// so breakpoints watch the calls for a moment.
#pragma once

#include "unwind/native.hpp"
#include "wire/stacks.hpp"

namespace muster::unwind {

class PollWatcher {
 public:
  // `sample` must outlive this object. `library` starts the name of its MPI's file.
  void add(wire::stacks::Sample &sample, const NativeProcess &process, View library);
  // Sets Stack::call for each process that makes such a call.
  void watch() const;

 private:
  struct Target {
    wire::stacks::Sample *sample;
    View call;
    uint64_t address;
  };

  // The calls that are watched at the same time.
  std::array<std::vector<Target>, 3> turns_;
};

}  // namespace muster::unwind
