#include "lib/nccl/device.hpp"

#include <cstdlib>

#include "util/error.hpp"

namespace muster::nccl {
namespace {

using cuda::driver;

// muster_nccl_comm_init() reports the CUDA driver's errors as MUSTER_ERR_NCCL.
template <class Action>
void with_driver(Action action) {
  Error error = catch_error(action);
  if (error.code == MUSTER_ERR_CUDA) error.code = MUSTER_ERR_NCCL;
  if (error) throw Exception(error);
}

uint32_t count_devices() {
  int count = 0;
  if (const int result = driver().init.unchecked(0); result != cuda::kErrorNoDevice) {
    cuda::check("cuInit", result);
    driver().count_devices(&count);
  }
  if (count <= 0) {
    fail(MUSTER_ERR_NCCL,
         "no GPU is visible to this task; ask srun for one with --gpus-per-node or "
         "--gpus-per-task");
  }
  return static_cast<uint32_t>(count);
}

uint32_t preferred_index(uint32_t local_rank) {
  const char *text = std::getenv("MUSTER_DEVICE");
  if (text == nullptr || *text == '\0') return local_rank;
  const auto index = parse_number<uint32_t>(trim(text));
  if (!index) fail(MUSTER_ERR_ARGUMENT, "MUSTER_DEVICE is {}, not a GPU's number", quote(text));
  return *index;
}

}  // namespace

Device Device::choose(uint32_t local_rank) {
  Device chosen;
  with_driver([&] {
    const uint32_t count = count_devices();
    driver().get_context(&chosen.context_);
    if (chosen.context_ != nullptr) return;
    int device = 0;
    driver().get_device(&device, static_cast<int>(preferred_index(local_rank) % count));
    // The context is never released, as with the CUDA runtime.
    driver().retain_primary_context(&chosen.context_, device);
    chosen.make_current();
  });
  return chosen;
}

void Device::make_current() const {
  with_driver([this] { driver().set_context(context_); });
}

}  // namespace muster::nccl
