// An authenticated, encrypted TCP connection that carries whole messages. It fails with
// MUSTER_ERR_TIMEOUT if the other host falls silent, but not if the other process is only stopped.
#pragma once

#include "io/stream.hpp"
#include "overlay/secure_channel.hpp"
#include "util/error.hpp"
#include "util/tcp.hpp"

namespace muster::overlay {

class Link : io::Stream::Handler {
 public:
  // Each may close the link, but must leave its destruction to Loop::retire().
  struct Events {
    std::function<void(View)> on_message{};
    // With no error if the peer closed a working link. Never called after close().
    std::function<void(const Error &)> on_closed{};
    // The peer has proved that it has the secret.
    std::function<void()> on_trusted{};
  };

  // Dials. Messages may be sent at once.
  Link(io::Loop &loop, const Address &address, View secret, Events events);
  // Takes a connection that a listener has accepted.
  Link(io::Loop &loop, Fd socket, View secret, Events events);

  void set_events(Events events) { events_ = std::move(events); }

  // Encrypts a record at a time as the socket takes them, so many links can share a large message.
  void send(SharedBytes message);

  void close();

  // After a failure: whether nothing listens at the dialled address, or a firewall says so.
  bool was_refused() const { return was_refused_; }
  // After a failure: whether what listens there is no daemon of this step.
  bool has_met_a_stranger() const { return has_met_a_stranger_; }
  // After a dialled connection has fallen silent: its socket, which is still open.
  Fd take_silent_socket() { return std::move(silent_socket_); }

  bool trusted() const { return channel_->trusted(); }
  bool has_valid_mac() const { return channel_->has_valid_mac(); }
  bool delivered() const { return queue_.empty() && stream_ && stream_->delivered(); }
  int socket() const { return stream_->socket(); }

 private:
  void dial();
  void on_progress() override;
  void on_closed(int error_number) override;
  bool open_one();
  void pump();
  void watch();
  void fail_with(const Error &error);

  io::Loop &loop_;
  Bytes secret_;
  Events events_;
  std::optional<Address> dialed_;
  int dials_ = 0;
  std::optional<SecureChannel> channel_;
  std::optional<io::Stream> stream_;
  Timer timer_;
  std::deque<SharedBytes> queue_;
  size_t encrypted_ = 0;
  bool kept_alive_ = false;
  bool was_refused_ = false;
  bool has_met_a_stranger_ = false;
  Fd silent_socket_;
};

}  // namespace muster::overlay
