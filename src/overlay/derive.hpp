// Keyed hashing, for keys and tokens that come from the step's secret.
#pragma once

#include "util/types.hpp"

namespace muster::overlay {

// 32 bytes that depend on `context` and cannot be made without `secret`.
Bytes derive(View secret, View context);

}  // namespace muster::overlay
