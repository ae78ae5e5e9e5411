// The GPU for a communicator, chosen through the CUDA driver. A program's CUDA runtime, linked in
// whatever way, follows the driver's current context.
#pragma once

#include "lib/cuda/driver.hpp"

namespace muster::nccl {

class Device {
 public:
  // The calling thread's, if it has one. Else number MUSTER_DEVICE or, without that, `local_rank`,
  // modulo how many the task sees; that one becomes the thread's.
  static Device choose(uint32_t local_rank);

  void make_current() const;

 private:
  cuda::Context context_ = nullptr;
};

}  // namespace muster::nccl
