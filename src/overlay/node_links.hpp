// An agent's links: one to the hub, and one to each node that it has exchanged messages with. A
// link to a node is opened on first use, and then kept. The path of the first message to a node:
//
// 1. multicast() queues the message, and resolve_peer() sends the hub a Locate, unless the node's
//    address is cached.
// 2. located() gets the address, and dials a ResumableLink.
// 3. attach() hands the queued messages to the link, which sends them after its handshake.
// 4. On the other node, the LinkSet authenticates the connection and makes the link's other end,
//    whose on_message() passes each message to Transport::receive().
//
// A broken link is dialled again for as long as the hub does not say that the node is gone.
#pragma once

#include <map>

#include "overlay/link_set.hpp"
#include "step/transport.hpp"
#include "util/settings.hpp"
#include "wire/launch.hpp"

namespace muster::overlay {

class NodeLinks final : public step::Transport, ResumableLink::Owner {
 public:
  struct Events {
    // The node's Join is being sent, and host() is known. In a large step, messages that this sends
    // go with the Join.
    std::function<void()> on_joining;
    // Called when the node has joined the step, or with an error if it cannot reach the hub.
    std::function<void(const Error &)> on_joined;
    // leave() has finished.
    std::function<void()> on_end;
  };

  NodeLinks(io::Loop &loop, const wire::launch::AgentConfig &config, const Settings &settings,
            Events events);

  // The address at which other nodes reach this one. Before listen_at(), it is the local address of
  // the link to the hub.
  const std::string &host() const { return address_.host; }
  // Does nothing if the node is listening already.
  void listen_at(const std::string &host);
  // Call after listen_at(), once every feature has registered its handlers.
  void accept_links();

  // Leaves the step: ends each link to a node once that has received everything, and then the link
  // to the hub.
  void leave();
  // After leave(): closes the links whose peers have received everything, but have not answered.
  void close_delivered_links();

  void multicast(std::span<const NodeId> to, const step::Message &message) override;
  Time now() const override { return Clock::now(); }
  Timer after(Duration delay, std::function<void()> action) override;

 private:
  // Two nodes may connect to each other at the same time. Each keeps sending on its first link.
  struct Peer {
    ResumableLink *link = nullptr;
    std::vector<SharedBytes> unsent;
    bool gone = false;
    // This node has sent the peer a message for which Message::is_unrequested() is true.
    bool has_unrequested = false;
    // The hub has been asked to say when the node is gone; and has said so.
    bool is_watched = false;
    bool has_departed = false;
  };

  enum class Phase : uint8_t { running, wants_to_leave, leaving_nodes, leaving_hub };

  void on_up(ResumableLink &link) override;
  void on_message(ResumableLink &link, Received received) override;
  void on_break(ResumableLink &link, const Error &error) override;
  void on_suspicion(ResumableLink &link, const Error &error) override;
  void on_end(ResumableLink &link) override;
  void on_hub_break(const Error &error);

  bool has_hub() const { return hub_.state() != ResumableLink::State::ended; }
  void join_by_datagram();
  void join(const std::string &host);
  void resolve_peer(NodeId node);
  void remember(const std::vector<step::NodeAddress> &addresses);
  void located(const step::Located &located);
  void attach(ResumableLink &link);
  void mark_gone(NodeId node);
  void advance_leaving();
  void advance_leaving_soon();

  io::Loop &loop_;
  const wire::launch::AgentConfig &config_;
  const Settings &settings_;
  Events events_;
  Address address_;
  // From listen_at() until accept_links().
  Fd listener_;
  LinkSet links_{loop_, *this, config_.secret};
  ResumableLink &hub_ = links_.dial(config_.node, kHub, config_.hub);
  std::map<NodeId, Peer> peers_;
  std::map<NodeId, Address> addresses_;
  // The message that is being handled, which a handler may forward.
  Received received_;
  Phase phase_ = Phase::running;
  Timer leave_timer_;
};

}  // namespace muster::overlay
