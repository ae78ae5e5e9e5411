// The server side of a client protocol, and the protocol's view of its connection. A protocol works
// on bytes and never on a socket, so tests and fuzzers drive the same code as the agent.
#pragma once

#include <sys/types.h>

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

  // For a request that gets no reply. A TCP client may hold back its next request until this one is
  // acknowledged, which the kernel would otherwise put off for 40 ms.
  virtual void acknowledge() {}

  // Serves what has arrived, unless this is the connection that is being served. Unlike the other
  // functions it calls the protocol, and may close the connection.
  virtual void serve_pending() {}

  // Several processes can share a Unix socket. While tracking is on, sender() is the process that
  // sent the request being served. Otherwise, and over TCP, it is 0.
  virtual void track_senders(bool /*is_on*/) {}
  virtual pid_t sender() const { return 0; }
  // The client's process, or 0 if that is unknown. Over TCP this is a search, which starts at
  // `task`.
  virtual pid_t process(pid_t /*task*/) const { return 0; }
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
