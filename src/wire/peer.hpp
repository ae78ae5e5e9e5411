// The protocol between two ranks. The rank that connects sends a Greeting. The other rank replies
// with its own Greeting, or closes the connection. Within a node the reply carries a shared-memory
// file, through which all later bytes go.
//
// A channel's link then carries messages in one direction, each an Envelope and its data. A link
// for collectives carries raw data in an order that both ends compute, but each call starts with
// CallHeaders. Ranks of one group must therefore use the same schedules and thresholds, which are
// part of the protocol's version.
#pragma once

#include "wire/call_check.hpp"
#include "wire/local.hpp"

namespace muster::wire::peer {

inline constexpr uint32_t kMagic = 0x72656570;  // "peer"
inline constexpr Versions kVersions{3, 3};

// Where a rank listens. `listener_id` is random, and makes tokens valid for this listener only.
struct Endpoint {
  Versions versions = kVersions;
  uint64_t listener_id = 0;
  NodeId node = 0;
  std::string local_name;
  Address address{};

  static auto fields(auto &m) {
    return std::tie(m.versions, m.listener_id, m.node, m.local_name, m.address);
  }
};

// `rank` is the sender's rank in the group. `epoch` is set only by a connecting rank that may be in
// a later program than the listening rank.
struct Greeting {
  uint32_t magic = kMagic;
  uint16_t version = kVersions.newest;
  uint32_t rank = 0;
  View token;
  local::ProgramEpoch epoch{};

  static auto fields(auto &m) { return std::tie(m.magic, m.version, m.rank, m.token, m.epoch); }
};
inline constexpr size_t kGreetingSize = 26 + local::kTokenSize;

// A header that is sent with every message. It is made of 64-bit words, which are cheap to encode.
template <size_t Count>
class Words {
 public:
  static constexpr size_t kSize = Count * sizeof(uint64_t);

  explicit Words(std::array<uint64_t, Count> values = {}) : words_(values) {
    for (uint64_t &word : words_) word = little_endian(word);
  }
  explicit Words(View bytes) { std::memcpy(words_.data(), Reader(bytes).raw(kSize).data(), kSize); }

  uint64_t operator[](size_t at) const { return little_endian(words_[at]); }
  View bytes() const { return bytes_of(words_); }

 private:
  std::array<uint64_t, Count> words_;
};

struct Envelope {
  using Encoded = Words<2>;

  uint64_t tag = 0;
  uint64_t size = 0;

  Encoded encode() const { return Encoded({tag, size}); }
  static Envelope decode(const Encoded &words) { return {words[0], words[1]}; }
};

// A rank that has passed a bad argument takes part in the call's first round as `bad_argument`.
enum class CallKind : uint8_t { bad_argument, barrier, allreduce, reduce, broadcast, allgather };

// Signature::op for a user-defined function. Signature::type is then the size of an element.
inline constexpr uint8_t kUserOperation = 255;

// The arguments of a collective call that all ranks must agree on.
struct Signature {
  CallKind kind = CallKind::bad_argument;
  uint8_t algorithm = 0;
  uint8_t op = 0;
  uint32_t type = 0;
  uint64_t count = 0;
  uint32_t root = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the implicit 0 for a pointer.
  auto operator<=>(const Signature &) const = default;
};

// A signature, and the rank in the group that made the call.
using RankCall = CallCheck<Signature>::Made;

// Starts each message of a call's first round. If all calls that the sender knows of agree, the
// header has that call, and `data_size` bytes follow. Otherwise the header has the least call and
// `has_mismatch`, and a second header with the greatest call follows.
struct CallHeader {
  using Encoded = Words<4>;

  RankCall made;
  uint32_t data_size = 0;
  bool has_mismatch = false;

  Encoded encode() const {
    const Signature &call = made.call;
    const auto kind = uint64_t{static_cast<uint8_t>(call.kind)};
    return Encoded(
        {kind << 48 | uint64_t{call.algorithm} << 40 | uint64_t{call.op} << 32 | call.type,
         call.count, uint64_t{call.root} << 32 | made.rank,
         (has_mismatch ? uint64_t{1} << 32 : 0) | data_size});
  }

  static CallHeader decode(const Encoded &words) {
    const Signature call{.kind = static_cast<CallKind>(words[0] >> 48),
                         .algorithm = static_cast<uint8_t>(words[0] >> 40),
                         .op = static_cast<uint8_t>(words[0] >> 32),
                         .type = static_cast<uint32_t>(words[0]),
                         .count = words[1],
                         .root = static_cast<uint32_t>(words[2] >> 32)};
    return {{call, static_cast<uint32_t>(words[2])},
            static_cast<uint32_t>(words[3]),
            words[3] >> 32 != 0};
  }
};

}  // namespace muster::wire::peer
