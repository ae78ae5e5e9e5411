// The messages of a fetch. Keys start with their health::KeySpace. A publish is an RPC.
#pragma once

#include "util/types.hpp"

namespace muster::kvs {

// Sent to the parent node, or by the root to the hub. The FetchReply comes once the key has been
// published.
struct FetchRequest {
  static constexpr uint8_t kType = 8;

  View key;

  static auto fields(auto &m) { return std::tie(m.key); }
};

// Withdraws a FetchRequest. Its reply may already be on the way.
struct FetchCancel {
  static constexpr uint8_t kType = 45;

  View key;

  static auto fields(auto &m) { return std::tie(m.key); }
};

struct FetchReply {
  static constexpr uint8_t kType = 9;

  View key;
  View value;

  static auto fields(auto &m) { return std::tie(m.key, m.value); }
};

}  // namespace muster::kvs
