// Encrypts a message once, however many links it then crosses.
//
// The message's body is encrypted and authenticated with a random key that is used for nothing
// else. A link encrypts only the head, which holds that key, and sends the body as it is:
//
//     head: marker | the message's type | key | tag          body: the rest of the message
#pragma once

#include <optional>

#include "util/types.hpp"

namespace muster::overlay {

inline constexpr size_t kSealedHead = 2 + 32 + 16;
inline constexpr size_t kLongestSealed = size_t{192} << 10;

// Whether a message is long enough to gain from it, and short enough to be buffered whole.
constexpr bool suits_sealing(size_t size) { return size >= 2048 && size <= kLongestSealed; }

bool is_sealed(View bytes);
Bytes seal(View message);
// Nothing if the body has been altered.
std::optional<Bytes> unseal(View sealed);

// A received message, in both forms. A message with the same body needs no encrypting.
struct Received {
  View message;
  View sealed;

  Bytes seal(View other) const;
};

}  // namespace muster::overlay
