#include "overlay/node_links.hpp"

namespace muster::agent {

using namespace wire::step;

NodeLinks::NodeLinks(io::Loop &loop, const wire::launch::AgentConfig &config,
                     const Settings &settings, Events events)
    : loop_(loop), config_(config), settings_(settings), events_(std::move(events)) {
  peers_.try_emplace(kHub);
  dial(kHub, config.hub);
}

io::Link::Events NodeLinks::events_of(Lines::iterator line) {
  return {.on_message = [this, line](View bytes) { receive(*line, bytes); },
          .on_closed = [this, line](const Error &error) { closed(line, error); },
          .on_trusted =
              [this, line] {
                if (line->node == kHub) join(*line->link);
                leave_if_free();
              }};
}

NodeLinks::Lines::iterator NodeLinks::dial(NodeId node, const Address &address) {
  const auto line = lines_.insert(lines_.end(), {nullptr, node});
  line->link = std::make_unique<io::Link>(loop_, address, config_.secret, events_of(line));
  return line;
}

// The Join goes ahead of whatever was waiting for the link, such as a task that was killed early.
void NodeLinks::join(io::Link &hub) {
  address_.host = local_address(hub.socket()).host;
  joined_ = true;
  hub.send(share(wire::encode(core::Message(Join{config_.node, config_.node_count, config_.size,
                                                 config_.entry, address_, config_.step}))));
  attach(kHub, hub);
  events_.on_joined({});
}

void NodeLinks::listen_at(const std::string &host) {
  address_.host = host;
  if (config_.node_count == 1 || leaving_) return;
  Fd listener = listen_tcp(host, settings_.ports);
  address_ = local_address(listener.get());
  acceptor_ = std::make_unique<io::LinkAcceptor>(
      loop_, std::move(listener), config_.secret,
      [this](std::unique_ptr<io::Link> link) {
        const auto line = lines_.insert(lines_.end(), {std::move(link), std::nullopt});
        line->link->set_events(events_of(line));
      },
      [](const Error &error) { throw Exception(error); });
  send(kHub, Listening{address_});
}

void NodeLinks::receive(Line &line, View bytes) {
  const auto message = wire::decode_if_known<core::Message>(bytes);
  if (!message) return;
  if (const auto *greet = std::get_if<Greet>(&*message)) {
    line.node = greet->node;
    attach(greet->node, *line.link);
  } else if (const auto *answer = std::get_if<Located>(&*message)) {
    located(*answer);
  } else if (line.node) {
    events_.on_message(*line.node, *message);
  }
}

void NodeLinks::reach(NodeId node) {
  if (!peers_.try_emplace(node).second) return;
  const auto known = addresses_.find(node);
  known == addresses_.end() ? send(kHub, Locate{node}) : located({node, known->second});
}

void NodeLinks::located(const Located &located) {
  for (const auto &[node, address] : located.others) addresses_[node] = address;
  const Peer &peer = peers_[located.node];
  if (peer.link != nullptr || peer.gone || leaving_) return;
  if (!located.address) return give_up_on(located.node);
  io::Link &link = *dial(located.node, *located.address)->link;
  link.send(share(wire::encode(core::Message(Greet{config_.node}))));
  attach(located.node, link);
}

void NodeLinks::attach(NodeId node, io::Link &link) {
  Peer &peer = peers_[node];
  if (peer.link != nullptr || peer.gone) return;
  peer.link = &link;
  for (SharedBytes &message : std::exchange(peer.unsent, {})) link.send(std::move(message));
  leave_if_free();
}

void NodeLinks::multicast(std::span<const NodeId> to, const core::Message &message) {
  if (to.empty() || leaving_) return;
  const SharedBytes bytes = share(wire::encode(message));
  for (const NodeId node : to) {
    reach(node);
    Peer &peer = peers_.at(node);
    peer.is_owed = peer.is_owed || std::holds_alternative<Segment>(message);
    if (peer.link != nullptr) {
      peer.link->send(bytes);
    } else if (peer.gone) {
      loop_.post([this, node] { events_.on_node_gone(node); });
    } else {
      peer.unsent.push_back(bytes);
    }
  }
}

void NodeLinks::give_up_on(NodeId node) {
  peers_[node] = {.link = nullptr, .unsent = {}, .gone = true};
  leave_if_free();
  events_.on_node_gone(node);
}

void NodeLinks::closed(Lines::iterator line, const Error &error) {
  const std::optional<NodeId> node = line->node;
  line->link->close();
  loop_.retire(std::move(line->link));
  lines_.erase(line);
  if (node) give_up_on(*node);

  if (leaving_) {
    if (lines_.empty()) events_.on_end();
  } else if (node == kHub && !joined_) {
    events_.on_joined({error.code, str_format("cannot reach the step's hub at {}: {}",
                                              config_.hub.text(), error.message)});
  } else if (node == kHub) {
    events_.on_end();
  } else if (node && error) {
    send(kHub, Unreachable{*node, error.message});
  }
}

void NodeLinks::leave() {
  wants_to_leave_ = true;
  leave_if_free();
}

// Answers go out on links that are up. Of what waits for a link to be dialled, only slices matter.
void NodeLinks::leave_if_free() {
  if (!wants_to_leave_) return;
  loop_.post([this] {
    const auto is_waiting = [](const auto &entry) {
      const Peer &peer = entry.second;
      return peer.is_owed && !peer.gone && (peer.link == nullptr || !peer.link->trusted());
    };
    if (!leaving_ && std::none_of(peers_.begin(), peers_.end(), is_waiting)) close_up();
  });
}

void NodeLinks::close_up() {
  send(kHub, Leave{});
  leaving_ = true;
  loop_.retire(std::move(acceptor_));
  if (lines_.empty()) return events_.on_end();
  for (auto next = lines_.begin(); next != lines_.end();) {
    const auto line = next++;
    line->link->trusted() ? line->link->finish() : closed(line, {});
  }
}

void NodeLinks::hurry() {
  if (!leaving_) return;
  for (auto next = lines_.begin(); next != lines_.end();) {
    const auto line = next++;
    if (line->link->delivered()) closed(line, {});
  }
}

Timer NodeLinks::after(Duration delay, std::function<void()> action) {
  return loop_.after(delay, std::move(action));
}

}  // namespace muster::agent
