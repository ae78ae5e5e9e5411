// Bytes as the pointers that libsodium takes.
#pragma once

#include "util/types.hpp"

namespace muster::overlay {

inline const unsigned char *in(View bytes) {
  return reinterpret_cast<const unsigned char *>(bytes.data());
}

// Lengthens `bytes`, and returns where the new ones start.
inline unsigned char *grow(Bytes &bytes, size_t more) {
  bytes.resize(bytes.size() + more);
  return reinterpret_cast<unsigned char *>(bytes.data()) + bytes.size() - more;
}

}  // namespace muster::overlay
