#include "overlay/hub_links.hpp"

#include "util/log.hpp"

namespace muster::overlay {

HubLinks::HubLinks(io::Loop &loop, Fd listener, View secret, Events events)
    : loop_(loop),
      events_(std::move(events)),
      acceptor_(
          loop, std::move(listener), secret,
          [this](std::unique_ptr<Link> link) { admit(std::move(link)); }, events_.on_accept_error) {
}

void HubLinks::admit(std::unique_ptr<Link> link) {
  const auto entry = entries_.insert(entries_.end(), {std::move(link), std::nullopt});
  entry->link->set_events(
      {.on_message = [this, entry](View bytes) { receive_on(*entry, bytes); },
       .on_closed = [this, entry](const Error &error) { closed(entry, error); }});
}

void HubLinks::receive_on(Entry &entry, View bytes) {
  if (!entry.node) {
    const auto join = step::decode_as<step::Join>(bytes);
    if (!join) fail(MUSTER_ERR_PROTOCOL, "an agent spoke before it had joined");
    entry.node = join->node;
    by_node_.emplace(join->node, entry.link.get());
    link_is_up(join->node, entry.link->version());
  }
  receive(*entry.node, bytes);
}

void HubLinks::closed(Entries::iterator entry, const Error &error) {
  if (const auto node = entry->node) {
    if (error) log_event("the link to node {} has failed: {}", *node, error.message);
    by_node_.erase(*node);
    events_.on_closed(*node, error);
  }
  loop_.retire(std::move(entry->link));
  entries_.erase(entry);
}

void HubLinks::multicast(std::span<const NodeId> to, const step::Message &message) {
  if (to.empty()) return;
  const SharedBytes bytes = share(message.encode());
  for (const NodeId node : to) {
    if (const auto link = by_node_.find(node); link != by_node_.end()) link->second->send(bytes);
  }
}

}  // namespace muster::overlay
