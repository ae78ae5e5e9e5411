// The framing of PMIx messages, and the greeting with which a client opens its connection.
#pragma once

#include "proto/pmix/codec.hpp"

namespace muster::pmix {

inline constexpr size_t kHeaderSize = 16;

// A release of libpmix as one number, which compares as releases do.
constexpr uint32_t release_number(uint32_t major, uint32_t minor = 0, uint32_t patch = 0) {
  return (major * 1000 + minor) * 1000 + patch;
}

struct Greeting {
  std::string nspace;
  Rank rank = 0;
  uint32_t release = 0;
  Encoding encoding = Encoding::compact;
  bool reads_shared_store = false;
};

// A reply repeats its request's tag.
struct Frame {
  uint32_t tag = 0;
  View body;

  size_t size() const { return kHeaderSize + body.size(); }
};

// Each gives the message at the front of `input` once all of it is there, and throws if it is too
// long. Only the greeting's header is in the host's byte order.
std::optional<Frame> peek_greeting(View input);
std::optional<Frame> peek_request(View input);

// Throws MUSTER_ERR_UNSUPPORTED for a client that muster cannot serve.
Greeting parse_greeting(View body);

// The answer to a greeting, which has no header.
Bytes welcome();

Bytes header(uint32_t tag, size_t body_size);

}  // namespace muster::pmix
