#include "overlay/secure_channel.hpp"

#include <utility>

#include "overlay/sealed.hpp"
#include "overlay/sodium_bytes.hpp"
#include "util/limits.hpp"
#include "wire/frame.hpp"

namespace muster::overlay {
namespace {

constexpr View kMagic = "muster";
constexpr size_t kGreetingSize = kMagic.size() + 2 * sizeof(uint16_t) + SecureChannel::kNonceSize;
constexpr size_t kMacSize = 8;
constexpr size_t kHelloSize = kGreetingSize + kMacSize;
constexpr size_t kStreamHeader = crypto_secretstream_xchacha20poly1305_HEADERBYTES;
constexpr size_t kOverhead = crypto_secretstream_xchacha20poly1305_ABYTES;
constexpr unsigned char kMore = crypto_secretstream_xchacha20poly1305_TAG_MESSAGE;
constexpr unsigned char kLast = crypto_secretstream_xchacha20poly1305_TAG_PUSH;
constexpr unsigned char kSealedBodyFollows = crypto_secretstream_xchacha20poly1305_TAG_REKEY;

Bytes with_mac(View secret, const Bytes &greeting) {
  return greeting + derive(secret, "voucher " + greeting).substr(0, kMacSize);
}

}  // namespace

Bytes derive(View secret, View context) {
  static const bool ready = sodium_init() >= 0;
  constexpr size_t kSize = crypto_secretstream_xchacha20poly1305_KEYBYTES;
  Bytes derived;
  if (!ready || secret.size() < crypto_generichash_KEYBYTES_MIN ||
      crypto_generichash(grow(derived, kSize), kSize, in(context), context.size(), in(secret),
                         secret.size()) != 0) {
    fail(MUSTER_ERR_SYSTEM, "libsodium cannot derive a key");
  }
  return derived;
}

SecureChannel::SecureChannel(Role role, View secret, View nonce, wire::Versions versions)
    : role_(role),
      versions_(versions),
      secret_(secret),
      hello_(with_mac(secret, Bytes(kMagic) + encode(versions) + Bytes(nonce))) {}

size_t SecureChannel::open(View input, Bytes &reply) {
  switch (stage_) {
    case Stage::hello:
      return open_hello(input, reply);
    case Stage::proof:
      return open_proof(input);
    case Stage::sealed_body:
      return open_sealed_body(input);
    case Stage::records:
      break;
  }
  return open_record(input, kRecordSize);
}

size_t SecureChannel::open_hello(View input, Bytes &reply) {
  if (!kMagic.starts_with(input.substr(0, kMagic.size()))) {
    fail(MUSTER_ERR_PROTOCOL, "the other end is not muster");
  }
  if (input.size() < kHelloSize) return 0;
  const Bytes theirs(input.substr(0, kHelloSize));
  const bool dialing = role_ == Role::dialer;
  if (!dialing) reply += hello_;
  common_version(versions_, "this node", wire::decode<wire::Versions>(input.substr(kMagic.size())),
                 "the other end");

  const Bytes genuine = with_mac(secret_, theirs.substr(0, kGreetingSize));
  has_valid_mac_ = sodium_memcmp(genuine.data(), theirs.data(), kHelloSize) == 0;

  const Bytes hellos = dialing ? hello_ + theirs : theirs + hello_;
  const Bytes from_dialer = derive(secret_, "link from dialer " + hellos);
  const Bytes from_acceptor = derive(secret_, "link from acceptor " + hellos);
  receiving_key_ = dialing ? from_acceptor : from_dialer;
  crypto_secretstream_xchacha20poly1305_init_push(&sending_, grow(reply, kStreamHeader),
                                                  in(dialing ? from_dialer : from_acceptor));
  View proof = "";
  encrypt_record(proof, reply);
  stage_ = Stage::proof;
  return kHelloSize;
}

size_t SecureChannel::open_proof(View input) {
  if (input.size() < kStreamHeader) return 0;
  crypto_secretstream_xchacha20poly1305_init_pull(&receiving_, in(input), in(receiving_key_));
  const size_t size = open_record(input.substr(kStreamHeader), 0);
  if (size == 0) return 0;
  complete_ = false;
  stage_ = Stage::records;
  return kStreamHeader + size;
}

size_t SecureChannel::open_record(View input, size_t longest) {
  const std::optional<View> record = wire::peek_frame(input, longest + kOverhead);
  if (!record) return 0;
  if (message_.size() > limits::kMessage) fail(MUSTER_ERR_LIMIT, "a message is too long");
  unsigned char tag = 0;
  if (record->size() < kOverhead ||
      crypto_secretstream_xchacha20poly1305_pull(
          &receiving_, grow(message_, record->size() - kOverhead), nullptr, &tag, in(*record),
          record->size(), nullptr, 0) != 0) {
    fail(MUSTER_ERR_PROTOCOL, "{}",
         trusted() ? "a message was altered on the way" : "the other end belongs to another step");
  }
  complete_ = tag == kLast;
  if (tag == kSealedBodyFollows) stage_ = Stage::sealed_body;
  return wire::kFrameHeader + record->size();
}

size_t SecureChannel::open_sealed_body(View input) {
  const std::optional<View> body = wire::peek_frame(input, kLongestSealed);
  if (!body) return 0;
  message_ += *body;
  complete_ = true;
  stage_ = Stage::records;
  return wire::kFrameHeader + body->size();
}

std::optional<Bytes> SecureChannel::take_message() {
  if (!std::exchange(complete_, false)) return std::nullopt;
  return std::exchange(message_, {});
}

void SecureChannel::encrypt_record(View &message, Bytes &output) {
  const View piece = message.substr(0, kRecordSize);
  message.remove_prefix(piece.size());
  push(piece, message.empty() ? kLast : kMore, output);
}

void SecureChannel::append_sealed(View sealed, Bytes &output) {
  push(sealed.substr(0, kSealedHead), kSealedBodyFollows, output);
  Writer(output).sized(sealed.substr(kSealedHead));
}

void SecureChannel::push(View piece, unsigned char tag, Bytes &output) {
  Writer(output).number(static_cast<uint32_t>(piece.size() + kOverhead));
  crypto_secretstream_xchacha20poly1305_push(&sending_, grow(output, piece.size() + kOverhead),
                                             nullptr, in(piece), piece.size(), nullptr, 0, tag);
}

}  // namespace muster::overlay
