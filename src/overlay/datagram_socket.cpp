#include "overlay/datagram_socket.hpp"

#include <sodium.h>

#include "overlay/derive.hpp"
#include "overlay/sodium_bytes.hpp"
#include "wire/codec.hpp"

namespace muster::overlay {
namespace {

// A datagram is a random nonce, and then the ciphertext with its tag.
constexpr size_t kDatagramNonce = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES;
constexpr size_t kDatagramTag = crypto_aead_xchacha20poly1305_ietf_ABYTES;
constexpr size_t kLongestDatagram = 1280;

// Many for each iteration of the loop, which accepts only one connection: datagrams go first, but
// a flood of them cannot starve other work.
constexpr int kMostAtOnce = 256;

Fd bind_udp(const Address &local) {
  const SocketAddress where = to_socket_address(local);
  Fd socket = Fd::checked(
      ::socket(where.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a socket");
  const int off = 0;
  if (is_v6(local.host)) ::setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  if (::bind(socket.get(), &where.any, where.size()) != 0) fail_system("bind to " + local.text());
  return socket;
}

std::optional<Bytes> decrypt_datagram(View packet, View key) {
  if (packet.size() < kDatagramNonce + kDatagramTag) return std::nullopt;
  const View ciphertext = packet.substr(kDatagramNonce);
  Bytes plain;
  if (crypto_aead_xchacha20poly1305_ietf_decrypt(
          grow(plain, ciphertext.size() - kDatagramTag), nullptr, nullptr, in(ciphertext),
          ciphertext.size(), nullptr, 0, in(packet), in(key)) != 0) {
    return std::nullopt;
  }
  return plain;
}

}  // namespace

DatagramSocket::DatagramSocket(io::Loop &loop, const Address &local, View secret,
                               OnDatagram on_datagram)
    : key_(derive(secret, "datagram " + wire::encode(step::kVersions))),
      on_datagram_(std::move(on_datagram)),
      socket_(bind_udp(local)),
      watch_(loop, socket_.get(), [this] { receive(); }) {
  watch_.want(true, false);
}

void DatagramSocket::send(const Datagram &datagram, const SocketAddress &to) const {
  const Bytes plain = wire::encode(datagram);
  const Bytes nonce = random_bytes(kDatagramNonce);
  Bytes packet = nonce;
  crypto_aead_xchacha20poly1305_ietf_encrypt(grow(packet, plain.size() + kDatagramTag), nullptr,
                                             in(plain), plain.size(), nullptr, 0, nullptr,
                                             in(nonce), in(key_));
  ::sendto(socket_.get(), packet.data(), packet.size(), 0, &to.any, to.size());
}

void DatagramSocket::receive() {
  std::array<char, kLongestDatagram> packet{};
  for (int count = 0; count < kMostAtOnce; ++count) {
    SocketAddress from;
    socklen_t from_size = sizeof from;
    const ssize_t size =
        ::recvfrom(socket_.get(), packet.data(), packet.size(), 0, &from.any, &from_size);
    if (size < 0) return;
    if (const auto plain = decrypt_datagram({packet.data(), static_cast<size_t>(size)}, key_))
      on_datagram_(wire::decode<Datagram>(*plain), from);
  }
}

}  // namespace muster::overlay
