// A rank's end of the local protocol, with blocking calls.
#pragma once

#include "util/socket.hpp"
#include "wire/frame.hpp"
#include "wire/local.hpp"

namespace muster::wire::local {

// The agent's socket, and the identity that the task gives in its Hello.
struct Contact {
  std::string socket_name;
  Rank rank = 0;
  VisibleGpus gpus{};
  uint32_t handle = 0;

  // Nothing if this process was not launched with muster.
  static std::optional<Contact> from_environment();
};

// For a task with no Contact. Throws if the reason is that its node lacks the plugin.
void check_node_has_plugin();

struct Reply {
  Bytes frame;
  size_t answer_at = 0;
  Fd attached{};

  View answer() const { return View(frame).substr(answer_at); }
};

class Connection {
 public:
  // Connects and sends the Hello. `answer` gets the agent's reply.
  Connection(const Contact &contact, Purpose purpose, Reply &answer,
             std::optional<Duration> timeout = std::nullopt, Fd socket = local_socket());

  // send(), receive() and call() throw if the agent is gone. receive() and call() also throw the
  // error in a reply.
  void send(const Request &request);
  Reply receive(MoreFrames more_frames = MoreFrames::possible);
  // `await`, if given, returns once the socket is readable. It may throw instead.
  Reply call(const Request &request, void (*await)(int socket) = nullptr);

  // False after a failure that may have left half a message on the connection.
  bool usable() const { return usable_; }
  int socket() const { return socket_.get(); }
  Fd take_socket() { return std::move(socket_); }

 private:
  void send_frame(View frame);

  Fd socket_;
  bool usable_ = true;
};

}  // namespace muster::wire::local
