// PMI, PMIx and libmuster's channels share the hub's name service, and these functions keep their
// names from colliding. PMI's names are text with no NUL, and are used unchanged.
#pragma once

#include "wire/codec.hpp"

namespace muster::kvs {

// `key` is text, so only the first byte is a NUL.
inline Bytes pmix_name(View key) { return '\0' + Bytes(key); }

// The name of the endpoint at which a rank receives a group's channel messages. It cannot collide
// with a pmix_name(), because its last byte, the rank's highest, is a NUL too.
inline Bytes endpoint_name(GroupId group, Rank rank) {
  return '\0' + wire::encode(group) + wire::encode(rank);
}

}  // namespace muster::kvs
