#include "step/transport.hpp"

#include "util/log.hpp"

namespace muster::step {

Bytes Message::encode() const {
  Bytes bytes = wire::encode(type_);
  append_(bytes, body_);
  return bytes;
}

void Transport::receive(NodeId from, View bytes) {
  const auto type = wire::decode<uint8_t>(bytes);
  const auto route = routes_.find(type);
  if (route != routes_.end()) return route->second.decode_and_deliver(*this, from, bytes);
  log_event("dropped a message of the unknown type {} from {}", type, name_of_node(from));
}

void Transport::deliver(NodeId from, const Message &message) {
  for (const auto &handler : routes_.at(message.type()).handlers) handler(from, message);
}

void Transport::node_gone(NodeId node) {
  for (const auto &handler : node_gone_handlers_) handler(node);
}

Error hub_gone_error() { return {MUSTER_ERR_LOST, "the step's hub is gone"}; }

std::string name_of_node(NodeId node) {
  return node == kHub ? "the hub" : str_format("node {}", node);
}

}  // namespace muster::step
