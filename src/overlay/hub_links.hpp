// The hub's links: one from each agent.
#pragma once

#include "overlay/link_set.hpp"
#include "step/transport.hpp"

namespace muster::overlay {

class HubLinks final : public step::Transport, ResumableLink::Owner {
 public:
  struct Events {
    // The agent has left or died.
    std::function<void(NodeId)> on_closed;
    // Its connection was reset, and it has not dialled again, so it may have died. This repeats,
    // ever more slowly.
    std::function<void(NodeId)> on_reset;
    std::function<void(NodeId, bool is_silent)> on_silence;
    std::function<void(const Error &)> on_accept_error;
  };

  HubLinks(io::Loop &loop, Fd listener, View secret, size_t node_count, Events events);

  // Ends the link to an agent that is known to be gone, without calling on_closed. Returns false if
  // it has ended already.
  bool give_up(NodeId node);

  // Makes another hub a peer, under an id that no node has. Its messages come through receive(). An
  // empty `send` removes it.
  void set_peer(NodeId id, std::function<void(View)> send);

  void multicast(std::span<const NodeId> to, const step::Message &message) override;
  bool has_unconnected_nodes() const override;
  Time now() const override { return Clock::now(); }
  Timer after(Duration delay, std::function<void()> action) override {
    return loop_.after(delay, std::move(action));
  }

 private:
  void on_up(ResumableLink &link) override;
  void on_message(ResumableLink &link, Received received) override;
  void on_break(ResumableLink &link, const Error &error) override;
  void on_suspicion(ResumableLink &link, const Error &error) override;
  void on_end(ResumableLink &link) override;
  void report_reset(ResumableLink &link, Duration pause);

  io::Loop &loop_;
  Events events_;
  // The links on which a Join has come.
  std::map<NodeId, ResumableLink *> by_node_;
  std::map<NodeId, std::function<void(View)>> peers_;
  LinkSet links_;
};

}  // namespace muster::overlay
