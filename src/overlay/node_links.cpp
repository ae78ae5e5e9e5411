#include "overlay/node_links.hpp"

#include "util/log.hpp"

namespace muster::overlay {

NodeLinks::NodeLinks(io::Loop &loop, const wire::launch::AgentConfig &config,
                     const Settings &settings, Events events)
    : loop_(loop), config_(config), settings_(settings), events_(std::move(events)) {
  on<step::Located>([this](NodeId, const step::Located &message) { located(message); });
  peers_.try_emplace(kHub);
  dial(kHub, config.hub);
}

Link::Events NodeLinks::events_of(Entries::iterator entry) {
  return {.on_message = [this, entry](View bytes) { receive_on(*entry, bytes); },
          .on_closed = [this, entry](const Error &error) { closed(entry, error); },
          .on_trusted =
              [this, entry] {
                if (entry->node == kHub) join(*entry->link);
                if (entry->node) link_is_up(*entry->node, entry->link->version());
                leave_if_ready();
              }};
}

NodeLinks::Entries::iterator NodeLinks::dial(NodeId node, const Address &address) {
  const auto entry = entries_.insert(entries_.end(), {nullptr, node});
  entry->link = std::make_unique<Link>(loop_, address, config_.secret, events_of(entry));
  return entry;
}

// The Join must precede any messages queued for the hub, such as the exit of a task that was killed
// early.
void NodeLinks::join(Link &hub) {
  address_.host = local_address(hub.socket()).host;
  joined_ = true;
  hub.send(share(step::Message(step::Join{config_.node, config_.node_count, config_.size,
                                          config_.entry, address_, config_.step})
                     .encode()));
  attach(kHub, hub);
  events_.on_joined({});
}

void NodeLinks::listen_at(const std::string &host) {
  address_.host = host;
  if (config_.node_count == 1 || leaving_) return;
  Fd listener = listen_tcp(host, settings_.ports);
  address_ = local_address(listener.get());
  acceptor_ = std::make_unique<LinkAcceptor>(
      loop_, std::move(listener), config_.secret,
      [this](std::unique_ptr<Link> link) {
        const auto entry = entries_.insert(entries_.end(), {std::move(link), std::nullopt});
        entry->link->set_events(events_of(entry));
      },
      [](const Error &error) { throw Exception(error); });
  send(kHub, step::Listening{address_});
}

void NodeLinks::receive_on(Entry &entry, View bytes) {
  if (entry.node) return receive(*entry.node, bytes);
  if (const auto greet = step::decode_as<step::Greet>(bytes)) {
    entry.node = greet->node;
    link_is_up(greet->node, entry.link->version());
    attach(greet->node, *entry.link);
  }
}

void NodeLinks::resolve_peer(NodeId node) {
  if (!peers_.try_emplace(node).second) return;
  const auto known = addresses_.find(node);
  known == addresses_.end() ? send(kHub, step::Locate{node}) : located({node, known->second});
}

void NodeLinks::located(const step::Located &located) {
  for (const auto &[node, address] : located.others) addresses_[node] = address;
  const Peer &peer = peers_[located.node];
  if (peer.link != nullptr || peer.gone || leaving_) return;
  if (!located.address) return mark_gone(located.node);
  log_event("dialling node {} at {}", located.node, located.address->text());
  Link &link = *dial(located.node, *located.address)->link;
  link.send(share(step::Message(step::Greet{config_.node}).encode()));
  attach(located.node, link);
}

void NodeLinks::attach(NodeId node, Link &link) {
  Peer &peer = peers_[node];
  if (peer.link != nullptr || peer.gone) return;
  peer.link = &link;
  for (SharedBytes &message : std::exchange(peer.unsent, {})) link.send(std::move(message));
  leave_if_ready();
}

void NodeLinks::multicast(std::span<const NodeId> to, const step::Message &message) {
  if (to.empty() || leaving_) return;
  const SharedBytes bytes = share(message.encode());
  for (const NodeId node : to) {
    resolve_peer(node);
    Peer &peer = peers_.at(node);
    peer.has_unrequested = peer.has_unrequested || message.is_unrequested();
    if (peer.link != nullptr) {
      peer.link->send(bytes);
    } else if (peer.gone) {
      loop_.post([this, node] { node_gone(node); });
    } else {
      peer.unsent.push_back(bytes);
    }
  }
}

void NodeLinks::mark_gone(NodeId node) {
  peers_[node] = {.link = nullptr, .unsent = {}, .gone = true};
  leave_if_ready();
  node_gone(node);
}

void NodeLinks::closed(Entries::iterator entry, const Error &error) {
  const std::optional<NodeId> node = entry->node;
  entry->link->close();
  loop_.retire(std::move(entry->link));
  entries_.erase(entry);
  if (node) mark_gone(*node);
  if (node && *node != kHub) {
    log_event("the link to node {} {}", *node,
              error ? "has failed: " + error.message : "is closed");
  }

  if (leaving_) {
    if (entries_.empty()) events_.on_end();
  } else if (node == kHub && !joined_) {
    events_.on_joined({error.code, str_format("cannot reach the step's hub at {}: {}",
                                              config_.hub.text(), error.message)});
  } else if (node == kHub) {
    events_.on_end();
  } else if (node && error) {
    send(kHub, step::Unreachable{*node, error.message});
  }
}

void NodeLinks::leave() {
  wants_to_leave_ = true;
  leave_if_ready();
}

// Delays leaving while an unrequested message, such as a broadcast's Segment, waits for its link to
// be established. Replies need no such delay, because they use links that are already up.
void NodeLinks::leave_if_ready() {
  if (!wants_to_leave_) return;
  loop_.post([this] {
    const auto is_waiting = [](const auto &entry) {
      const Peer &peer = entry.second;
      return peer.has_unrequested && !peer.gone && (peer.link == nullptr || !peer.link->trusted());
    };
    if (!leaving_ && std::none_of(peers_.begin(), peers_.end(), is_waiting)) close_links();
  });
}

void NodeLinks::close_links() {
  send(kHub, step::Leave{});
  leaving_ = true;
  loop_.retire(std::move(acceptor_));
  if (entries_.empty()) return events_.on_end();
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    entry->link->trusted() ? entry->link->finish() : closed(entry, {});
  }
}

void NodeLinks::close_delivered_links() {
  if (!leaving_) return;
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    if (entry->link->delivered()) closed(entry, {});
  }
}

Timer NodeLinks::after(Duration delay, std::function<void()> action) {
  return loop_.after(delay, std::move(action));
}

}  // namespace muster::overlay
