// One end of a link's numbered messages, without I/O. It keeps what it has sent until that is
// acknowledged, so that a new connection can go on where a broken one stopped, with no message lost
// or delivered twice. The numbers are counts, and are not sent with the messages.
#pragma once

#include <deque>

#include "step/messages.hpp"

namespace muster::overlay {

class Sequence {
 public:
  void keep(SharedBytes message) { kept_.push_back(std::move(message)); }

  // A new connection carries resume_point(), and then kept().
  step::Resume resume_point() const { return {received_, forgotten_}; }
  const std::deque<SharedBytes> &kept() const { return kept_; }

  // Takes each message of the current connection. Returns whether it is to be delivered: it is
  // neither a repeat, nor a Resume or an Acknowledge. Throws if the peer's counts are impossible.
  bool receive(View message);

  // An acknowledgement to send, once enough has been received.
  std::optional<step::Acknowledge> take_acknowledgement();

 private:
  void forget_until(uint64_t count);

  std::deque<SharedBytes> kept_;
  uint64_t forgotten_ = 0;
  uint64_t received_ = 0;
  // How many of the next messages were received on an earlier connection.
  uint64_t repeats_ = 0;
  size_t unacknowledged_bytes_ = 0;
};

}  // namespace muster::overlay
