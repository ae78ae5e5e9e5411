// Reads as much of a PMIx client's requests as shows what it reads and waits for.
#pragma once

#include <optional>

#include "proto/pmix/messages.hpp"

namespace muster::pmix {

// What precedes each request and each reply, which share a tag.
struct Header {
  static constexpr size_t kSize = 16;

  explicit Header(View bytes);

  uint32_t tag;
  uint32_t body_size;
};

struct Request {
  bool finalizes = false;
  // Whose data it gets.
  std::optional<Rank> reads{};
  bool may_read_any = false;
  // Without its id and its rank.
  std::optional<wire::pmix::Waiting> waits{};
};

// Throws if the body is in an encoding that this libpmix does not use itself.
Request parse_request(Bytes body);

}  // namespace muster::pmix
