// The application's own libnccl, found at run time.
#pragma once

#include "base/types.hpp"

namespace muster::client {

inline constexpr size_t kNcclIdSize = 128;

// Starts a bootstrap root in this process, and returns its id.
Bytes make_nccl_id();

}  // namespace muster::client
