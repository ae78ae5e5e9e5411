// Between two ranks. The dialer sends a Greeting, and the other answers with its own or hangs up.
// Within a node the answer brings a file of shared memory, which carries all that follows.
//
// A channel's link then carries messages, one way, each an Envelope and its bytes. A link for
// collectives carries bare data in an order that both ends work out, but each call starts with
// Openings. Ranks of one group must therefore share the plans and thresholds of their version.
#pragma once

#include "wire/local.hpp"

namespace muster::wire::peer {

inline constexpr uint32_t kMagic = 0x72656570;  // "peer"
inline constexpr Versions kVersions{2, 2};

// Where a rank listens. `serial` is random, and makes tickets good for this listener only.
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

// `rank` is the sender's, in the group. `turn` is a dialer's that may be ahead of the other rank.
struct Greeting {
  uint32_t magic = kMagic;
  uint16_t version = kVersions.newest;
  uint32_t rank = 0;
  View token;
  local::ProgramEpoch epoch{};

  static auto fields(auto &m) { return std::tie(m.magic, m.version, m.rank, m.token, m.epoch); }
};
inline constexpr size_t kGreetingSize = 26 + local::kTokenSize;

// What comes with every message is made of 64-bit words, which cost next to nothing to encode.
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

// `bad_argument` is the part of a rank whose arguments were bad.
enum class CallKind : uint8_t { bad_argument, barrier, allreduce, reduce, broadcast, allgather };

// An operation of the caller's own. The type is then the size of an element.
inline constexpr uint8_t kUserOperation = 255;

// What one rank means by a collective call.
struct Signature {
  CallKind kind = CallKind::bad_argument;
  uint8_t algorithm = 0;
  uint8_t op = 0;
  uint32_t type = 0;
  uint64_t count = 0;
  uint32_t root = 0;
  uint32_t rank = 0;

  // Intents are ordered as these are. The rank counts least.
  std::array<uint64_t, 3> words() const {
    const auto what = uint64_t{static_cast<uint8_t>(kind)} << 16 | uint64_t{algorithm} << 8 | op;
    return {what << 32 | type, count, uint64_t{root} << 32 | rank};
  }
  static Signature of(uint64_t what, uint64_t count, uint64_t who) {
    return {static_cast<CallKind>(what >> 48),
            static_cast<uint8_t>(what >> 40),
            static_cast<uint8_t>(what >> 32),
            static_cast<uint32_t>(what),
            count,
            static_cast<uint32_t>(who >> 32),
            static_cast<uint32_t>(who)};
  }
};

// Opens each message of a call's first round. If the sender has heard of only one intent, that is
// it, and data follows. Otherwise it is the least, and the CallHeader of the greatest follows.
struct CallHeader {
  using Encoded = Words<4>;

  Signature signature;
  uint32_t data_size = 0;
  bool has_mismatch = false;

  Encoded encode() const {
    const auto words = signature.words();
    return Encoded(
        {words[0], words[1], words[2], (has_mismatch ? uint64_t{1} << 32 : 0) | data_size});
  }
  static CallHeader decode(const Encoded &words) {
    return {Signature::of(words[0], words[1], words[2]), static_cast<uint32_t>(words[3]),
            words[3] >> 32 != 0};
  }
};

}  // namespace muster::wire::peer
