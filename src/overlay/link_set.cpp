#include "overlay/link_set.hpp"

#include "step/transport.hpp"

namespace muster::overlay {

void LinkSet::listen(Fd listener, std::function<void(const Error &)> on_accept_error,
                     std::function<void(const step::Starting &)> on_starting) {
  on_starting_ = std::move(on_starting);
  acceptor_.emplace(
      loop_, std::move(listener), secret_,
      [this](std::unique_ptr<Link> connection) { admit(std::move(connection)); },
      std::move(on_accept_error));
}

void LinkSet::receive_datagrams(const Address &address) {
  datagrams_.emplace(loop_, address, secret_,
                     [this](const auto &datagram, const auto &from) { route(datagram, from); });
}

ResumableLink &LinkSet::dial(NodeId self, NodeId peer, const Address &address) {
  return links_.emplace_back(loop_, owner_, self, peer, address, secret_);
}

void LinkSet::admit(std::unique_ptr<Link> connection) {
  const auto place = unassigned_.insert(unassigned_.end(), std::move(connection));
  (*place)->set_events(
      {.on_message = [this, place](View message) { receive_first(place, message); },
       .on_closed =
           [this, place](const Error &) {
             loop_.retire(std::move(*place));
             unassigned_.erase(place);
           }});
}

void LinkSet::receive_first(Connections::iterator place, View message) {
  if (const auto starting = step::decode_as<step::Starting>(message); starting && on_starting_) {
    (*place)->close();
    loop_.retire(std::move(*place));
    unassigned_.erase(place);
    return on_starting_(*starting);
  }
  const auto resume = step::decode_as<step::Resume>(message);
  if (!resume) return;
  ResumableLink *&link = accepted_[resume->link];
  if (link == nullptr) link = &links_.emplace_back(loop_, owner_, *resume);
  if (link->state() == ResumableLink::State::ended) {
    return (*place)->send(share(step::Message(step::EndOfLink{}).encode()));
  }
  std::unique_ptr<Link> connection = std::move(*place);
  unassigned_.erase(place);
  link->adopt(std::move(connection), message);
}

// Answers go to where the first datagram came from, so a replay cannot aim them at another host.
void LinkSet::route(const Datagram &datagram, const SocketAddress &from) {
  if (datagram.resume.node == kHub) return;
  ResumableLink *&link = accepted_[datagram.resume.link];
  if (link == nullptr) {
    link = &links_.emplace_back(loop_, owner_, datagram.resume);
    link->use_datagrams(
        [this, from](const Datagram &answer) { datagrams_.value().send(answer, from); });
  }
  link->receive_datagram(datagram);
}

std::vector<ResumableLink *> LinkSet::open_links() {
  std::vector<ResumableLink *> open;
  for (ResumableLink &link : links_) {
    if (link.state() != ResumableLink::State::ended) open.push_back(&link);
  }
  return open;
}

}  // namespace muster::overlay
