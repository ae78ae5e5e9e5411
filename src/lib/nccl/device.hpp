// The GPU for a communicator, chosen through the CUDA driver. A program's CUDA runtime, linked in
// whatever way, follows the driver's current context.
#pragma once

#include "lib/cuda/driver.hpp"

namespace muster::nccl {

class Device {
 public:
  // The calling thread's current device, if it has one. Otherwise the GPU whose index is
  // MUSTER_DEVICE or, without that variable, `local_rank`, modulo the number of visible GPUs. That
  // GPU becomes the thread's current device.
  static Device choose(uint32_t local_rank);

  void make_current() const;

 private:
  cuda::Context context_ = nullptr;
};

}  // namespace muster::nccl
