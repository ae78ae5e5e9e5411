// A client's event handlers, and the events that it raises.
#pragma once

#include <deque>

#include "proto/pmix/client.hpp"

namespace muster::pmix {

class EventRequests : NonCopyable {
 public:
  explicit EventRequests(Client &client) : client_(client) {}

  void add_handler(Tag tag, Unpacker &in);
  void remove_handler(Tag tag, Unpacker &in);
  void raise(Tag tag, Unpacker &in);

  // An event for which the client has no handler is kept for one that it may add later.
  void deliver(const Event &event);
  void deliver_loss(Rank rank);

  // Whether the client has a handler for the loss of a rank in particular.
  bool handles_failures() const;

 private:
  Client &client_;
  std::set<int32_t> codes_;
  bool handles_all_ = false;
  std::deque<Event> undelivered_;
};

}  // namespace muster::pmix
