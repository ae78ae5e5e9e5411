// The hub's links: one from each agent.
#pragma once

#include "overlay/link_acceptor.hpp"
#include "step/messages.hpp"
#include "step/transport.hpp"

namespace muster::overlay {

class HubLinks : public step::Transport {
 public:
  struct Events {
    // The error is MUSTER_ERR_TIMEOUT if the node stopped responding.
    std::function<void(NodeId, const Error &)> on_closed;
    std::function<void(const Error &)> on_accept_error;
  };

  HubLinks(io::Loop &loop, Fd listener, View secret, Events events);

  void multicast(std::span<const NodeId> to, const step::Message &message) override;
  Time now() const override { return Clock::now(); }
  Timer after(Duration delay, std::function<void()> action) override {
    return loop_.after(delay, std::move(action));
  }

 private:
  struct Entry {
    std::unique_ptr<Link> link;
    // Known from the link's first message.
    std::optional<NodeId> node;
  };
  using Entries = std::list<Entry>;

  void admit(std::unique_ptr<Link> link);
  void receive_on(Entry &entry, View bytes);
  void closed(Entries::iterator entry, const Error &error);

  io::Loop &loop_;
  Events events_;
  Entries entries_;
  std::map<NodeId, Link *> by_node_;
  LinkAcceptor acceptor_;
};

}  // namespace muster::overlay
