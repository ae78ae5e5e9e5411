// The server side of a client protocol, and the protocol's view of its connection. A protocol works
// on bytes and never on a socket, so tests and fuzzers drive the same code as the agent.
#pragma once

#include "util/fd.hpp"

namespace muster::io {

// A protocol's connection to its client. Neither send() nor hang_up() calls back into the protocol.
class Client : NonCopyable {
 public:
  virtual ~Client() = default;

  // `tail` is queued without being copied.
  virtual void send(View head, SharedBytes tail, Fd attached) = 0;
  void send(View bytes) { send(bytes, nullptr, {}); }

  // Ends the stream, after what has been sent.
  virtual void hang_up() = 0;
};

class Protocol : NonCopyable {
 public:
  virtual ~Protocol() = default;

  // Serves the request at the front of `input` and returns its size. 0 means "not now": the request
  // is incomplete, or must wait for a reply to go out. Throws to close the connection.
  virtual size_t serve(View input) = 0;

  // The connection has closed, and this object is about to be destroyed.
  virtual void on_closed() {}
};

}  // namespace muster::io
