// An agent's links: one to the hub, and one to each node that it has exchanged messages with. A
// link to a node is opened on first use, and then kept. The path of the first message to a node:
//
// 1. multicast() queues the message, and resolve_peer() sends the hub a Locate, unless the node's
//    address is cached.
// 2. located() gets the address, calls dial(), and sends a Greet that names this node.
// 3. attach() hands the queued messages to the Link, which sends them after its handshake.
// 4. On the other node, the LinkAcceptor authenticates the link. receive_on() reads the Greet, and
//    passes later messages to Transport::receive().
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
    // Called when the node has joined the step, or with an error if it cannot reach the hub.
    std::function<void(const Error &)> on_joined;
    // The hub is gone, or leave() has finished.
    std::function<void()> on_end;
  };

  NodeLinks(io::Loop &loop, const wire::launch::AgentConfig &config, const Settings &settings,
            Events events);

  // The address at which other nodes reach this one. Before listen_at(), it is the local address of
  // the link to the hub.
  const std::string &host() const { return address_.host; }
  void listen_at(const std::string &host);

  // Leaves the step: sends all queued messages, and closes each link once its peer has closed.
  void leave();
  // After leave(): closes the links whose peers have received everything, but have not closed yet.
  void close_delivered_links();

  void multicast(std::span<const NodeId> to, const step::Message &message) override;
  Time now() const override { return Clock::now(); }
  Timer after(Duration delay, std::function<void()> action) override;

 private:
  // Two nodes may connect to each other at the same time. Each keeps sending on its first link.
  struct Peer {
    Link *link = nullptr;
    std::vector<SharedBytes> unsent;
    bool gone = false;
    // This node has sent the peer a message for which Message::is_unrequested() is true.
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
  void resolve_peer(NodeId node);
  void located(const step::Located &located);
  void attach(NodeId node, Link &link);
  void closed(Entries::iterator entry, const Error &error);
  void mark_gone(NodeId node);
  void leave_if_ready();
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
