// Slurm's public SPANK header, and what both halves of the plugin add to it.
#pragma once

// spank.h declares the hooks outside its own extern "C".
extern "C" {
#include <slurm/spank.h>
}

#include "util/error.hpp"

namespace muster::plugin {

inline void log_error(const Error &error) { slurm_error("muster: %s", error.message.c_str()); }

template <class Value>
Value spank_item(spank_t spank, spank_item_t item) {
  Value value{};
  if (const spank_err_t error = spank_get_item(spank, item, &value); error != ESPANK_SUCCESS) {
    fail(MUSTER_ERR_SYSTEM, "Slurm withholds item {}: {}", static_cast<int>(item),
         spank_strerror(error));
  }
  return value;
}

// Batch, extern and interactive steps run the hooks too, and have ids from kFirstSpecialStep up.
inline bool is_ordinary_step(spank_t spank) {
  constexpr uint32_t kFirstSpecialStep = 0xfffffff0;
  return spank_item<uint32_t>(spank, S_JOB_STEPID) < kFirstSpecialStep;
}

}  // namespace muster::plugin
