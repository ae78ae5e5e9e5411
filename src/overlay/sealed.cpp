#include "overlay/sealed.hpp"

#include <sodium.h>

#include <array>

#include "util/fd.hpp"

namespace muster::overlay {
namespace {

// No message has this type.
constexpr char kMarker = '\xff';
constexpr size_t kTypeAt = 1;
constexpr size_t kKeyAt = 2;
constexpr size_t kTagAt = kKeyAt + crypto_aead_chacha20poly1305_ietf_KEYBYTES;
static_assert(kTagAt + crypto_aead_chacha20poly1305_ietf_ABYTES == kSealedHead);

// A key encrypts one message, so its nonce need not vary.
constexpr std::array<unsigned char, crypto_aead_chacha20poly1305_ietf_NPUBBYTES> kNonce{};

const unsigned char *at(View bytes, size_t offset) {
  return reinterpret_cast<const unsigned char *>(bytes.data()) + offset;
}

unsigned char *at(Bytes *bytes, size_t offset) {
  return reinterpret_cast<unsigned char *>(bytes->data()) + offset;
}

}  // namespace

bool is_sealed(View bytes) { return bytes.size() >= kSealedHead && bytes[0] == kMarker; }

Bytes seal(View message) {
  Bytes sealed = Bytes{kMarker, message.at(0)} + random_bytes(kTagAt - kKeyAt);
  sealed.resize(kSealedHead + message.size() - 1);
  crypto_aead_chacha20poly1305_ietf_encrypt_detached(
      at(&sealed, kSealedHead), at(&sealed, kTagAt), nullptr, at(message, 1), message.size() - 1,
      nullptr, 0, nullptr, kNonce.data(), at(sealed, kKeyAt));
  return sealed;
}

std::optional<Bytes> unseal(View sealed) {
  Bytes message(sealed.size() - kSealedHead + 1, sealed[kTypeAt]);
  if (crypto_aead_chacha20poly1305_ietf_decrypt_detached(
          at(&message, 1), nullptr, at(sealed, kSealedHead), message.size() - 1, at(sealed, kTagAt),
          nullptr, 0, kNonce.data(), at(sealed, kKeyAt)) != 0) {
    return std::nullopt;
  }
  return message;
}

Bytes Received::seal(View other) const {
  if (sealed.empty() || other.substr(1) != message.substr(1)) return overlay::seal(other);
  Bytes again(sealed);
  again[kTypeAt] = other[0];
  return again;
}

}  // namespace muster::overlay
