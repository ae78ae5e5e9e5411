#include "overlay/node_links.hpp"

#include <unistd.h>

#include "util/log.hpp"

namespace muster::overlay {
namespace {

using Evidence = ResumableLink::Evidence;

// For a broken link, when there is no hub to ask. A dialer learns more from its next attempt.
void judge_alone(ResumableLink &link) {
  if (link.evidence() == Evidence::refusal || link.evidence() == Evidence::death) return link.end();
  if (link.evidence() == Evidence::reset && !link.is_dialer())
    link.unless_resumed(timeouts::kResumeAfterReset, [&link] { link.end(); });
}

}  // namespace

NodeLinks::NodeLinks(io::Loop &loop, const wire::launch::AgentConfig &config,
                     const Settings &settings, Events events)
    : loop_(loop), config_(config), settings_(settings), events_(std::move(events)) {
  on<step::Located>([this](NodeId, const step::Located &message) { located(message); });
  on<step::Neighbours>(
      [this](NodeId, const step::Neighbours &neighbours) { remember(neighbours.addresses); });
  peers_.try_emplace(kHub);
  if (!step::is_large(config.node_count)) return;
  loop.post([this] {
    if (has_hub() && !hub_.has_been_up()) join_by_datagram();
  });
}

// ---- Starting ----

void NodeLinks::join_by_datagram() {
  const std::string host = source_towards(config_.hub.host);
  std::shared_ptr<DatagramSocket> socket;
  log_if_fails("send datagrams", [&] {
    socket = std::make_shared<DatagramSocket>(
        loop_, Address{host, 0}, config_.secret,
        [this](const Datagram &datagram, const auto &) { hub_.receive_datagram(datagram); });
  });
  if (!socket) return;
  const auto send = [socket, hub = to_socket_address(config_.hub)](const Datagram &datagram) {
    socket->send(datagram, hub);
  };
  hub_.use_datagrams(send).batch([&] { join(host); });
}

void NodeLinks::on_up(ResumableLink &link) {
  if (link.peer() == kHub) {
    if (address_.host.empty()) join(local_address(hub_.socket()).host);
    events_.on_joined({});
  }
  log_event("the link to {} is up", step::name_of_node(link.peer()));
  attach(link);
  if (phase_ >= Phase::leaving_nodes && link.peer() != kHub) link.finish();
  advance_leaving_soon();
}

// The Join must precede any messages queued for the hub, such as the exit of a task that was killed
// early.
void NodeLinks::join(const std::string &host) {
  address_.host = host;
  const step::Join join{config_.node, config_.node_count, config_.size, config_.entry,
                        address_,     config_.step,       ::getpid()};
  hub_.send(share(step::Message(join).encode()), step::Join::kIsUrgent);
  attach(hub_);
  events_.on_joining();
}

void NodeLinks::listen_at(const std::string &host) {
  if (address_.port != 0) return;
  address_.host = host;
  if (config_.node_count == 1 || phase_ >= Phase::leaving_nodes) return;
  listener_ = listen_tcp(host, settings_.ports);
  address_ = local_address(listener_.get());
  send(kHub, step::Listening{address_});
}

void NodeLinks::accept_links() {
  if (!listener_) return;
  links_.listen(std::move(listener_), [](const Error &error) { throw Exception(error); });
}

// ---- Sending ----

void NodeLinks::resolve_peer(NodeId node) {
  if (!peers_.try_emplace(node).second) return;
  if (const auto known = addresses_.find(node); known != addresses_.end())
    return located({node, known->second});
  peers_[node].gone = !has_hub();
  if (has_hub()) send(kHub, step::Locate{node});
}

// A node that has asked the hub already need not wait for the answer.
void NodeLinks::remember(const std::vector<step::NodeAddress> &addresses) {
  for (const auto &[node, address] : addresses) {
    addresses_[node] = address;
    if (peers_.contains(node)) located({node, address});
  }
}

void NodeLinks::located(const step::Located &located) {
  remember(located.others);
  Peer &peer = peers_[located.node];
  if (!located.address) {
    peer.has_departed = true;
    if (peer.link == nullptr) return mark_gone(located.node);
    // A link that is up may still have messages to deliver.
    for (ResumableLink *link : links_.open_links()) {
      if (link->peer() == located.node && link->state() != ResumableLink::State::up) link->end();
    }
  } else if (peer.link == nullptr && !peer.gone && phase_ < Phase::leaving_nodes) {
    log_event("dialling node {} at {}", located.node, located.address->text());
    attach(links_.dial(config_.node, located.node, *located.address));
  }
}

void NodeLinks::attach(ResumableLink &link) {
  Peer &peer = peers_[link.peer()];
  if (peer.link != nullptr || peer.gone) return;
  peer.link = &link;
  for (SharedBytes &message : std::exchange(peer.unsent, {})) link.send(std::move(message));
}

void NodeLinks::multicast(std::span<const NodeId> to, const step::Message &message) {
  if (to.empty()) return;
  Bytes encoded = message.encode();
  if (suits_sealing(encoded.size()) && to.front() != kHub) encoded = received_.seal(encoded);
  const SharedBytes bytes = share(std::move(encoded));
  for (const NodeId node : to) {
    if (phase_ >= Phase::leaving_nodes && node != kHub) continue;
    resolve_peer(node);
    Peer &peer = peers_.at(node);
    peer.has_unrequested = peer.has_unrequested || message.is_unrequested();
    if (peer.gone) {
      loop_.post([this, node] { node_gone(node); });
    } else if (peer.link != nullptr) {
      peer.link->send(bytes, message.is_urgent());
    } else {
      peer.unsent.push_back(bytes);
    }
  }
}

void NodeLinks::on_message(ResumableLink &link, Received received) {
  received_ = received;
  const Error error = catch_error([&] { receive(link.peer(), received.message); });
  received_ = {};
  if (error) throw Exception(error);
}

// ---- Failures ----

// A firewall can reset and refuse connections too, so only the hub knows whether a node is gone.
void NodeLinks::on_break(ResumableLink &link, const Error &error) {
  if (link.peer() == kHub) return on_hub_break(error);
  Peer &peer = peers_[link.peer()];
  const bool is_leaving = phase_ >= Phase::leaving_nodes;
  if (peer.has_departed || (is_leaving && link.evidence() == Evidence::death)) return link.end();
  if (!has_hub()) return judge_alone(link);
  if (!std::exchange(peer.is_watched, true)) send(kHub, step::Locate{link.peer(), true});
}

// If the hub has died, the launcher answers at its port.
void NodeLinks::on_hub_break(const Error &error) {
  if (!hub_.has_been_up()) {
    hub_.end();
    events_.on_joined({error.code, str_format("cannot reach the step's hub at {}: {}",
                                              config_.hub.text(), error.message)});
  } else if (hub_.evidence() == Evidence::death) {
    hub_.end();
  }
}

void NodeLinks::on_suspicion(ResumableLink &link, const Error &error) {
  if (error && link.peer() != kHub) send(kHub, step::Unreachable{link.peer(), error.message});
}

void NodeLinks::on_end(ResumableLink &link) {
  const NodeId node = link.peer();
  const std::vector<ResumableLink *> open = links_.open_links();
  if (std::none_of(open.begin(), open.end(), [&](auto *other) { return other->peer() == node; })) {
    mark_gone(node);
  }
  advance_leaving_soon();
  if (node != kHub) return log_event("the link to node {} is closed", node);
  for (auto &[other, peer] : peers_) {
    if (peer.link == nullptr && !peer.gone) mark_gone(other);
  }
  for (ResumableLink *other : open) {
    if (other->state() != ResumableLink::State::up) judge_alone(*other);
  }
}

void NodeLinks::mark_gone(NodeId node) {
  peers_[node] = {.link = nullptr, .unsent = {}, .gone = true};
  advance_leaving_soon();
  node_gone(node);
}

// ---- Leaving ----

void NodeLinks::leave() {
  phase_ = std::max(phase_, Phase::wants_to_leave);
  advance_leaving_soon();
}

void NodeLinks::advance_leaving_soon() {
  if (phase_ != Phase::running) loop_.post([this] { advance_leaving(); });
}

void NodeLinks::advance_leaving() {
  if (phase_ == Phase::wants_to_leave) {
    // An unrequested message, such as a broadcast's Segment, must get its link first. Replies use
    // links that are already up.
    const auto is_waiting = [](const auto &entry) {
      const Peer &peer = entry.second;
      return peer.has_unrequested && !peer.gone &&
             (peer.link == nullptr || !peer.link->has_been_up());
    };
    if (std::any_of(peers_.begin(), peers_.end(), is_waiting)) return;
    phase_ = Phase::leaving_nodes;
    for (ResumableLink *link : links_.open_links()) {
      if (!link->has_been_up()) {
        link->end();
      } else if (link != &hub_) {
        link->finish();
      }
    }
  }
  // The hub tells other nodes that this one is gone, which must not overtake its messages to them.
  if (phase_ == Phase::leaving_nodes && links_.open_links().size() == (has_hub() ? 1 : 0)) {
    phase_ = Phase::leaving_hub;
    send(kHub, step::Leave{});
    hub_.finish();
    leave_timer_ = loop_.after(timeouts::kLeave, [this] { hub_.end(); });
  }
  if (phase_ == Phase::leaving_hub && !has_hub()) events_.on_end();
}

void NodeLinks::close_delivered_links() {
  if (phase_ < Phase::leaving_nodes) return;
  for (ResumableLink *link : links_.open_links()) {
    if (link->delivered() && (link != &hub_ || phase_ == Phase::leaving_hub)) link->end();
  }
}

Timer NodeLinks::after(Duration delay, std::function<void()> action) {
  return loop_.after(delay, std::move(action));
}

}  // namespace muster::overlay
