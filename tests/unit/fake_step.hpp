// A whole step in one thread: the real hub and nodes, joined by queues, with a clock that moves
// only when told to. Which link delivers next is random. Links number their messages as the real
// ones do, and each node's clock is off by another amount.
#pragma once

#include <deque>

#include "core/hub.hpp"
#include "core/node.hpp"
#include "overlay/sequence.hpp"
#include "proto/torch/hub_store.hpp"
#include "tests/unit/test.hpp"

namespace muster::test {

// Each rank's node. Every node up to the highest has a rank.
using Placement = std::vector<NodeId>;

// Deals ranks to the nodes in turn, `width` at a time: 1 is cyclic, and `size / nodes` is block.
Placement plane(uint32_t size, uint32_t nodes, uint32_t width);
// Block, cyclic, plane, uneven or arbitrary.
Placement any_placement(Random &random);
// The hosts are n0, n1...
wire::Roster roster_of(const Placement &placement);

class FakeStep : public step::Launcher {
 public:
  struct Sent {
    NodeId from;
    NodeId to;
    Bytes bytes;
  };

  // The nodes' Joins are on their way. The step is called "7.0".
  FakeStep(const wire::Roster &roster, const Settings &settings, Random &random);
  FakeStep(const wire::Roster &roster, uint32_t fanout, Random &random)
      : FakeStep(roster, Settings::from(str_format("fanout={}", fanout)), random) {}
  FakeStep(const Placement &placement, uint32_t fanout, Random &random)
      : FakeStep(roster_of(placement), fanout, random) {}
  ~FakeStep() override;

  uint32_t size() const { return layout_.size(); }
  std::vector<Rank> shuffled_ranks();
  core::Hub &hub() { return *hub_; }
  step::Transport &hub_transport();
  core::Node &node(NodeId id) { return *nodes_.at(id); }
  core::Node &node_of(Rank rank) { return node(layout_.node_of(rank)); }

  void post(NodeId from, NodeId to, const step::Message &message);
  // Deliver one message (false if there is none), a few, or all of them and all that they cause.
  bool deliver_one();
  void deliver_some();
  void settle();
  // Moves the clock and sets off what is due, but delivers nothing.
  void advance(Duration time);
  // Moves the clock over a network with no delay.
  void pass(Duration time);

  // What the node has sent still arrives. Its peers then find their links closed.
  void leave(NodeId id);
  // The same without a word to the hub.
  void close_links(NodeId id);
  // And the last few messages on each link may be lost.
  void kill(NodeId id);
  // Some link loses the last of what is in transit both ways, and resumes on a new connection.
  void break_a_link();
  // The node's link to the hub is gone for good, as if the hub had died.
  void lose_hub(NodeId id);
  bool is_gone(NodeId id) const { return id != kHub && !nodes_.at(id); }

  // The links that have carried a message of this type, as "FROM>TO", sorted.
  template <class Type>
  std::vector<std::string> carried() const {
    return carried(Type::kType);
  }

  // Nothing reaches these nodes or leaves them for as long as they are listed.
  std::set<NodeId> cut_off;
  // Nor between any two nodes, while the hub still reaches them.
  bool trees_are_stalled = false;
  // What the hub's transport says.
  bool has_unconnected_nodes = false;
  // Ranks then go on waiting after a verdict, which shows whether they could have finished.
  bool drops_wait_failures = false;

  std::vector<Sent> sent;
  std::vector<std::string> said;
  std::vector<int> exit_codes;

 private:
  class Port;
  class TimerEntry;
  using Link = std::pair<NodeId, NodeId>;
  using Timers = std::multimap<Time, TimerEntry *>;

  void print_message(const std::string &line) override { said.push_back(line); }
  void end_step(int exit_code) override { exit_codes.push_back(exit_code); }

  std::vector<std::string> carried(size_t type) const;

  Random &random_;
  step::Layout layout_;
  Time now_;
  Timers timers_;
  // Nothing in place of a message closes the link. No queue is empty.
  std::map<Link, std::deque<std::optional<Bytes>>> queues_;
  // By this end and the other.
  std::map<Link, overlay::Sequence> links_;
  std::map<NodeId, std::unique_ptr<Port>> ports_;
  std::optional<core::Hub> hub_;
  std::optional<torch::HubStore> torch_store_;
  std::vector<std::unique_ptr<core::Node>> nodes_;
};

}  // namespace muster::test
