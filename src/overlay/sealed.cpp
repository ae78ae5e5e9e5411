#include "overlay/sealed.hpp"

#include <sodium.h>

#include <array>

#include "overlay/sodium_bytes.hpp"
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

}  // namespace

bool is_sealed(View bytes) { return bytes.size() >= kSealedHead && bytes[0] == kMarker; }

Bytes seal(View message) {
  Bytes sealed = Bytes{kMarker, message.at(0)} + random_bytes(kTagAt - kKeyAt);
  sealed.resize(kSealedHead);
  unsigned char *body = grow(sealed, message.size() - 1);
  unsigned char *head = body - kSealedHead;
  crypto_aead_chacha20poly1305_ietf_encrypt_detached(body, head + kTagAt, nullptr, in(message) + 1,
                                                     message.size() - 1, nullptr, 0, nullptr,
                                                     kNonce.data(), head + kKeyAt);
  return sealed;
}

std::optional<Bytes> unseal(View sealed) {
  const View body = sealed.substr(kSealedHead);
  Bytes message(1, sealed[kTypeAt]);
  if (crypto_aead_chacha20poly1305_ietf_decrypt_detached(
          grow(message, body.size()), nullptr, in(body), body.size(), in(sealed) + kTagAt, nullptr,
          0, kNonce.data(), in(sealed) + kKeyAt) != 0) {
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
