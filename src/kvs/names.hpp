// Three users share the hub's name service, and these keep their names apart. PMI's names are text,
// and go as they are.
#pragma once

#include "wire/codec.hpp"

namespace muster::kvs {

// `key` is text, so only the first byte is a NUL.
inline Bytes pmix_name(View key) { return '\0' + Bytes(key); }

// Where a rank takes a group's channel messages. The last byte is a NUL too, as no rank is so high.
inline Bytes endpoint_name(GroupId group, Rank rank) {
  return '\0' + wire::encode(group) + wire::encode(rank);
}

}  // namespace muster::kvs
