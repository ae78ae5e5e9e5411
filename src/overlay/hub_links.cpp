#include "overlay/hub_links.hpp"

#include "util/log.hpp"
#include "util/timeouts.hpp"

namespace muster::overlay {

HubLinks::HubLinks(io::Loop &loop, Fd listener, View secret, size_t node_count, Events events)
    : loop_(loop), events_(std::move(events)), links_(loop, *this, secret) {
  if (step::is_large(node_count)) {
    log_if_fails("receive datagrams",
                 [&] { links_.receive_datagrams(local_address(listener.get())); });
  }
  links_.listen(std::move(listener), events_.on_accept_error,
                [this](const step::Starting &starting) { deliver(kHub, starting); });
}

void HubLinks::on_up(ResumableLink &link) {
  log_event("the link to node {} is up{}", link.peer(),
            link.uses_datagrams() ? ", by datagram" : "");
}

bool HubLinks::has_unconnected_nodes() const {
  return std::any_of(by_node_.begin(), by_node_.end(),
                     [](const auto &entry) { return entry.second->uses_datagrams(); });
}

void HubLinks::on_message(ResumableLink &link, Received received) {
  const View message = received.message;
  if (by_node_.emplace(link.peer(), &link).second && !step::decode_as<step::Join>(message)) {
    fail(MUSTER_ERR_PROTOCOL, "an agent spoke before it had joined");
  }
  receive(link.peer(), message);
}

void HubLinks::on_break(ResumableLink &link, const Error & /*error*/) {
  if (link.evidence() != ResumableLink::Evidence::silence)
    report_reset(link, timeouts::kResumeAfterReset);
}

void HubLinks::report_reset(ResumableLink &link, Duration pause) {
  link.unless_resumed(pause, [this, &link, pause] {
    report_reset(link, std::min(2 * pause, timeouts::kLongestPauseAfterReset));
    if (by_node_.contains(link.peer())) events_.on_reset(link.peer());
  });
}

void HubLinks::on_suspicion(ResumableLink &link, const Error &error) {
  if (by_node_.contains(link.peer())) events_.on_silence(link.peer(), static_cast<bool>(error));
}

void HubLinks::on_end(ResumableLink &link) {
  if (by_node_.erase(link.peer()) > 0) events_.on_closed(link.peer());
}

bool HubLinks::give_up(NodeId node) {
  const auto entry = by_node_.extract(node);
  if (entry) entry.mapped()->end();
  return !entry.empty();
}

void HubLinks::set_peer(NodeId id, std::function<void(View)> send) {
  if (send) return static_cast<void>(peers_[id] = std::move(send));
  if (peers_.erase(id) > 0) node_gone(id);
}

void HubLinks::multicast(std::span<const NodeId> to, const step::Message &message) {
  if (to.empty()) return;
  const SharedBytes bytes = share(message.encode());
  for (const NodeId node : to) {
    if (const auto link = by_node_.find(node); link != by_node_.end())
      link->second->send(bytes, message.is_urgent());
    if (const auto peer = peers_.find(node); peer != peers_.end()) peer->second(*bytes);
  }
}

}  // namespace muster::overlay
