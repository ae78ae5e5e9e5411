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

std::optional<uint16_t> Transport::version_of(NodeId node) const {
  const auto version = versions_.find(node);
  return version == versions_.end() ? std::nullopt : std::optional(version->second);
}

void Transport::link_is_up(NodeId node, uint16_t version) {
  versions_[node] = version;
  if (is_logging()) {
    log_event("the link to {} is up, with protocol version {}", name_of_node(node), version);
  }
}

void Transport::node_gone(NodeId node) {
  for (const auto &handler : node_gone_handlers_) handler(node);
}

std::string name_of_node(NodeId node) {
  return node == kHub ? "the hub" : str_format("node {}", node);
}

}  // namespace muster::step
