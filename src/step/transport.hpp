// Messages, the clock and timers, for each feature's node side and hub side. Features do no I/O:
// they send through this interface, and register handlers for their own messages. The agent, the
// hub, the unit tests and the simulator each implement it.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "util/error.hpp"
#include "util/timer.hpp"
#include "wire/codec.hpp"

namespace muster::step {

// A reference to a message of any feature: a struct with a kType.
class Message {
 public:
  template <class Body>
  Message(const Body &body) : type_(Body::kType), body_(&body), append_(append_body<Body>) {
    if constexpr (requires { Body::kIsUnrequested; }) is_unrequested_ = true;
    if constexpr (requires { Body::kIsUrgent; }) is_urgent_ = true;
  }

  uint8_t type() const { return type_; }

  // Whether the receiver needs the message without having requested it. Such a receiver cannot
  // retry with another node, so the sender must not leave the step before the message is delivered.
  bool is_unrequested() const { return is_unrequested_; }

  // Whether a node's tasks, or its first round, would wait for the message.
  bool is_urgent() const { return is_urgent_; }

  // Null for a message of another type.
  template <class Body>
  const Body *as() const {
    return type_ == Body::kType ? static_cast<const Body *>(body_) : nullptr;
  }

  // Encodes the type number, and then the fields.
  Bytes encode() const;

 private:
  template <class Body>
  static void append_body(Bytes &bytes, const void *body) {
    wire::append(bytes, *static_cast<const Body *>(body));
  }

  uint8_t type_;
  bool is_unrequested_ = false;
  bool is_urgent_ = false;
  const void *body_;
  void (*append_)(Bytes &, const void *);
};

// Returns nothing if the bytes are a message of another type.
template <class Body>
std::optional<Body> decode_as(View bytes) {
  Reader in(bytes);
  if (in.number<uint8_t>() != Body::kType) return std::nullopt;
  Body body;
  wire::read_fields(in, body);
  return body;
}

class Transport : NonCopyable {
 public:
  virtual ~Transport() = default;

  // Messages to one node arrive once and in order, however long an outage lasts, unless the node is
  // gone. Sending never calls a handler.
  virtual void multicast(std::span<const NodeId> to, const Message &message) = 0;
  void send(NodeId to, const Message &message) { multicast({&to, 1}, message); }

  // At the hub: whether a node has joined, but can send only urgent messages so far.
  virtual bool has_unconnected_nodes() const { return false; }

  virtual Time now() const = 0;
  virtual Timer after(Duration delay, std::function<void()> action) = 0;

  // Registers `handler(NodeId from, const Body &)`. Handlers run in the order of registration and
  // cannot be removed, so whatever they capture must stay alive as long as messages can arrive.
  template <class Body, class Handler>
  void on(Handler handler) {
    Route &route = routes_[Body::kType];
    route.decode_and_deliver = [](Transport &self, NodeId from, View bytes) {
      self.deliver(from, *decode_as<Body>(bytes));
    };
    route.handlers.emplace_back(
        [handler](NodeId from, const Message &message) { handler(from, *message.as<Body>()); });
  }

  // Registers a handler that runs when this end can exchange no more messages with a node.
  void on_node_gone(std::function<void(NodeId)> handler) {
    node_gone_handlers_.push_back(std::move(handler));
  }

  // Subclasses call these. A handler's exception propagates to the caller. receive() drops a
  // message that has no handler, such as one from a later release.
  void receive(NodeId from, View bytes);
  void deliver(NodeId from, const Message &message);
  void node_gone(NodeId node);

 private:
  struct Route {
    void (*decode_and_deliver)(Transport &, NodeId, View) = nullptr;
    std::vector<std::function<void(NodeId, const Message &)>> handlers;
  };

  std::map<uint8_t, Route> routes_;
  std::vector<std::function<void(NodeId)>> node_gone_handlers_;
};

Error hub_gone_error();

// "node 3" or "the hub", for the log.
std::string name_of_node(NodeId node);

}  // namespace muster::step
