// How a feature's node side and hub side reach each other, and tell the time. Features do no I/O:
// they send through this interface, and register handlers for their own messages. The agent, the
// hub, the unit tests and the simulator each implement it.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "util/timer.hpp"
#include "wire/codec.hpp"

namespace muster::step {

// A reference to a message of any feature: a struct with a kType.
class Message {
 public:
  template <class Body>
  Message(const Body &body) : type_(Body::kType), body_(&body), append_(append_body<Body>) {
    if constexpr (requires { Body::kIsUnrequested; }) is_unrequested_ = true;
  }

  uint8_t type() const { return type_; }

  // Whether the receiver needs it without having asked. It then cannot ask another node instead, so
  // the sender must not leave the step before it is delivered.
  bool is_unrequested() const { return is_unrequested_; }

  // Null for a message of another type.
  template <class Body>
  const Body *as() const {
    return type_ == Body::kType ? static_cast<const Body *>(body_) : nullptr;
  }

  // The type, and then the fields.
  Bytes encode() const;

 private:
  template <class Body>
  static void append_body(Bytes &bytes, const void *body) {
    wire::append(bytes, *static_cast<const Body *>(body));
  }

  uint8_t type_;
  bool is_unrequested_ = false;
  const void *body_;
  void (*append_)(Bytes &, const void *);
};

// Nothing if the bytes are a message of another type.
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

  // Messages to one node arrive in order, unless it is gone. Never calls a handler.
  virtual void multicast(std::span<const NodeId> to, const Message &message) = 0;
  void send(NodeId to, const Message &message) { multicast({&to, 1}, message); }

  // The protocol version agreed with a node, for a sender that must adapt to an earlier release.
  // Nothing until a link to that node is up; an agent's link to the hub always is.
  std::optional<uint16_t> version_of(NodeId node) const;

  virtual Time now() const = 0;
  virtual Timer after(Duration delay, std::function<void()> action) = 0;

  // Adds `handler(NodeId from, const Body &)`. Handlers run in the order of adding, and cannot be
  // removed: what they use must last as long as messages come.
  template <class Body, class Handler>
  void on(Handler handler) {
    Route &route = routes_[Body::kType];
    route.decode_and_deliver = [](Transport &self, NodeId from, View bytes) {
      self.deliver(from, *decode_as<Body>(bytes));
    };
    route.handlers.emplace_back(
        [handler](NodeId from, const Message &message) { handler(from, *message.as<Body>()); });
  }

  // Adds a handler for when no more messages can pass between this end and a node.
  void on_node_gone(std::function<void(NodeId)> handler) {
    node_gone_handlers_.push_back(std::move(handler));
  }

  // The implementation calls these. What a handler throws comes out here. A message that has no
  // handler, as one from a later release may, is dropped.
  void receive(NodeId from, View bytes);
  void deliver(NodeId from, const Message &message);
  void link_is_up(NodeId node, uint16_t version);
  void node_gone(NodeId node);

 private:
  struct Route {
    void (*decode_and_deliver)(Transport &, NodeId, View) = nullptr;
    std::vector<std::function<void(NodeId, const Message &)>> handlers;
  };

  std::map<uint8_t, Route> routes_;
  std::map<NodeId, uint16_t> versions_;
  std::vector<std::function<void(NodeId)>> node_gone_handlers_;
};

// "node 3" or "the hub", for the log.
std::string name_of_node(NodeId node);

}  // namespace muster::step
