// The handshake and the encryption of a link, without its I/O.
//
// Each end sends a hello: a magic word, its protocol versions, a fresh nonce and a MAC. A key
// for each direction is BLAKE2b of both hellos, keyed with the step's secret, so nothing recorded
// from another link opens this one. Each end then starts a libsodium secretstream, whose first,
// empty record proves that it has the secret. A message follows as one or more records.
#pragma once

#include <sodium.h>

#include <optional>

#include "overlay/derive.hpp"
#include "step/messages.hpp"

namespace muster::overlay {

class SecureChannel {
 public:
  enum class Role { dialer, acceptor };

  static constexpr size_t kNonceSize = 32;
  static constexpr size_t kRecordSize = 65536;

  SecureChannel(Role role, View secret, View nonce, wire::Versions versions = step::kVersions);

  // What this end sends first. An acceptor holds it back until the dialer's has come.
  const Bytes &hello() const { return hello_; }

  // Whether the other end has proved that it has the secret.
  bool trusted() const { return stage_ >= Stage::records; }

  // Whether the other end's hello was made with the secret. That does not authenticate it, since a
  // hello can be replayed, but it tells an agent in mid-handshake from a flood of other
  // connections.
  bool has_valid_mac() const { return has_valid_mac_; }

  // Takes one unit from the front of `input`, and returns its size, or 0 if it is incomplete.
  // Handshake bytes that must go back are appended to `reply`, even if it then throws.
  size_t open(View input, Bytes &reply);

  // The message that open() has just completed, if any.
  std::optional<Bytes> take_message();

  // Appends the next record of `message` to `output`, and drops that much from `message`.
  void encrypt_record(View &message, Bytes &output);
  // Appends all of a message from seal(). The receiver of such a message must check it with
  // unseal().
  void append_sealed(View sealed, Bytes &output);

 private:
  enum class Stage { hello, proof, records, sealed_body };

  size_t open_hello(View input, Bytes &reply);
  size_t open_proof(View input);
  size_t open_record(View input, size_t longest);
  size_t open_sealed_body(View input);
  void push(View piece, unsigned char tag, Bytes &output);

  Role role_;
  wire::Versions versions_;
  Bytes secret_;
  Bytes hello_;
  Bytes receiving_key_;
  bool has_valid_mac_ = false;
  Stage stage_ = Stage::hello;
  crypto_secretstream_xchacha20poly1305_state sending_{};
  crypto_secretstream_xchacha20poly1305_state receiving_{};
  Bytes message_;
  bool complete_ = false;
};

}  // namespace muster::overlay
