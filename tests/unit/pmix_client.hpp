// The bytes that a libpmix client sends, for the unit tests and the fuzzers. The step is "7.0".
#pragma once

#include "proto/pmix/greeting.hpp"

namespace muster::test {

inline Bytes pmix_request(uint32_t tag, View body) {
  return pmix::header(tag, body.size()).append(body);
}

inline Bytes pmix_greeting(Rank rank, View release, View format) {
  using namespace std::literals;
  pmix::Packer body(pmix::Encoding::fixed);
  body.raw("native\0"sv).number(pmix::Type::uint32, 8).raw("uid gid \0muster.7.0\0"sv);
  body.number(pmix::Type::uint32, rank).raw(release).raw("\0"sv).raw(format).raw("\0\1hash\0"sv);
  const std::array<uint32_t, 4> header{UINT32_MAX, UINT32_MAX,
                                       static_cast<uint32_t>(body.bytes().size()), 0};
  return Bytes(bytes_of(header)) + body.bytes();
}

}  // namespace muster::test
