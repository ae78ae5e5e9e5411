// A dialect translates one protocol onto core::Node. It sees bytes, never a socket.
#pragma once

#include "util/fd.hpp"

namespace muster::dialect {

// One connection from a rank.
class Client : NonCopyable {
 public:
  virtual ~Client() = default;

  virtual Rank rank() const = 0;

  // Never calls back. `tail` is queued without being copied.
  virtual void send(View head, SharedBytes tail, Fd attached) = 0;
  void send(View bytes) { send(bytes, nullptr, {}); }

  // Serves what the rank has already sent on its other connections. Native puts go unanswered, so a
  // fence must do this first, or it could overtake them.
  virtual void catch_up() = 0;
};

class Protocol : NonCopyable {
 public:
  virtual ~Protocol() = default;

  // Serves the request at the front of `input` and returns its size. 0 means "not now": the request
  // is incomplete, or must wait for a reply to go out. Throws to end the connection.
  virtual size_t serve(View input) = 0;
};

}  // namespace muster::dialect
