#include "proto/pmix/greeting.hpp"

#include "util/limits.hpp"

namespace muster::pmix {
namespace {

constexpr size_t kLongestGreeting = 4096;

uint32_t big_endian_word(Reader &in) {
  return static_cast<uint32_t>(Unpacker(in.raw(4), Encoding::fixed).number(Type::uint32));
}

uint32_t host_word(Reader &in) { return little_endian(in.number<uint32_t>()); }

// A header has four words: the sender's index, the tag, the body's size, and padding.
std::optional<Frame> peek(View input, uint32_t (*word)(Reader &), size_t longest) {
  if (input.size() < kHeaderSize) return std::nullopt;
  Reader in(input.substr(sizeof(uint32_t)));
  const uint32_t tag = word(in);
  const size_t size = word(in);
  if (size > longest) {
    fail(MUSTER_ERR_LIMIT, "a message of {} bytes is over the limit of {}", size, longest);
  }
  if (input.size() - kHeaderSize < size) return std::nullopt;
  return Frame{tag, input.substr(kHeaderSize, size)};
}

View terminated_string(Reader &in) {
  const View text = in.raw(std::min(in.rest().find('\0'), in.rest().size()) + 1);
  return text.substr(0, text.size() - 1);
}

// "4.2.2rc2" is 4.2.2.
uint32_t parse_release(View text) {
  std::array<uint32_t, 3> parts{};
  const std::vector<View> pieces = split(text, ".");
  for (size_t at = 0; at < std::min(parts.size(), pieces.size()); ++at) {
    std::from_chars(pieces[at].begin(), pieces[at].end(), parts.at(at));
    parts.at(at) = std::min(parts.at(at), 999U);
  }
  return release_number(parts[0], parts[1], parts[2]);
}

}  // namespace

std::optional<Frame> peek_greeting(View input) { return peek(input, host_word, kLongestGreeting); }

std::optional<Frame> peek_request(View input) {
  return peek(input, big_endian_word, limits::kPmixRequest);
}

Greeting parse_greeting(View body) {
  constexpr uint8_t kPlainClient = 0;
  constexpr uint8_t kUntaggedBuffers = 1;
  Reader in(body);
  // The security module and its credential, which is only a claim. The kernel has already said who
  // owns the socket, and a client in a user namespace claims another uid.
  terminated_string(in);
  in.raw(big_endian_word(in));
  if (in.number<uint8_t>() != kPlainClient) {
    fail(MUSTER_ERR_UNSUPPORTED, "muster serves PMIx clients, and no tools or launchers");
  }
  Greeting greeting;
  greeting.nspace = terminated_string(in);
  greeting.rank = big_endian_word(in);
  const View release = terminated_string(in);
  greeting.release = parse_release(release);
  if (greeting.release < release_number(2, 1)) {
    fail(MUSTER_ERR_UNSUPPORTED, "libpmix {} is older than 2.1", quote(release));
  }
  const View format = terminated_string(in);
  if (format == "v12" || format == "v20" || in.number<uint8_t>() != kUntaggedBuffers) {
    fail(MUSTER_ERR_UNSUPPORTED,
         "PMIX_BFROP_BUFFER_TYPE or PMIX_MCA_bfrops asks for an encoding that muster lacks");
  }
  greeting.encoding = format == "v21" || format == "v3" ? Encoding::fixed : Encoding::compact;
  greeting.reads_shared_store = terminated_string(in) == "ds21";
  return greeting;
}

// The status 0, and the client's index, which muster has no use for.
Bytes welcome() { return Bytes(2 * sizeof(uint32_t), '\0'); }

Bytes header(uint32_t tag, size_t body_size) {
  Packer out(Encoding::fixed);
  for (const size_t word : {size_t{0}, size_t{tag}, body_size, size_t{0}}) {
    out.number(Type::uint32, static_cast<int64_t>(word));
  }
  return out.take();
}

}  // namespace muster::pmix
