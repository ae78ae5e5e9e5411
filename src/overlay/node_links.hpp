// An agent's links: one to the hub, and one to each node that it has had business with. A link is
// dialled when first needed, at an address that the hub supplies, and then kept.
#pragma once

#include <map>

#include "overlay/link_acceptor.hpp"
#include "step/messages.hpp"
#include "step/transport.hpp"
#include "util/settings.hpp"
#include "wire/launch.hpp"

namespace muster::overlay {

class NodeLinks : public step::Transport {
 public:
  struct Events {
    // The node has joined the step, or could not.
    std::function<void(const Error &)> on_joined;
    // The hub is gone, or leave() has finished.
    std::function<void()> on_end;
  };

  NodeLinks(io::Loop &loop, const wire::launch::AgentConfig &config, const Settings &settings,
            Events events);

  // The address at which other nodes reach this one. Until listen_at(), the one that the hub sees.
  const std::string &host() const { return address_.host; }
  void listen_at(const std::string &host);

  // Delivers what is queued, closing each link when its peer does.
  void leave();
  // Stops waiting for peers that have received everything, but are too slow to close.
  void close_delivered_links();

  void multicast(std::span<const NodeId> to, const step::Message &message) override;
  Time now() const override { return Clock::now(); }
  Timer after(Duration delay, std::function<void()> action) override;

 private:
  // Two nodes may dial each other at once. Each keeps sending on the first link that it has.
  struct Peer {
    Link *link = nullptr;
    std::vector<SharedBytes> unsent;
    bool gone = false;
    // It has been sent something that it cannot do without, and did not ask for.
    bool has_unrequested = false;
  };

  struct Entry {
    std::unique_ptr<Link> link;
    std::optional<NodeId> node;
  };
  using Entries = std::list<Entry>;

  Link::Events events_of(Entries::iterator entry);
  Entries::iterator dial(NodeId node, const Address &address);
  void join(Link &hub);
  void receive_on(Entry &entry, View bytes);
  void reach(NodeId node);
  void located(const step::Located &located);
  void attach(NodeId node, Link &link);
  void closed(Entries::iterator entry, const Error &error);
  void give_up_on(NodeId node);
  void leave_if_free();
  void close_links();

  io::Loop &loop_;
  const wire::launch::AgentConfig &config_;
  const Settings &settings_;
  Events events_;
  Address address_;
  Entries entries_;
  std::map<NodeId, Peer> peers_;
  std::map<NodeId, Address> addresses_;
  std::unique_ptr<LinkAcceptor> acceptor_;
  bool joined_ = false;
  bool wants_to_leave_ = false;
  bool leaving_ = false;
};

}  // namespace muster::overlay
