// The hub's table of nodes: which have joined, their listen addresses, and which have left or are
// lost.
#pragma once

#include <map>

#include "step/messages.hpp"
#include "step/transport.hpp"

namespace muster::step {

class NodeTable : NonCopyable {
 public:
  enum class State : uint8_t { awaited, joined, left, lost };

  // `hosts` are the step's nodes, in any order, if the launcher knows them.
  NodeTable(Transport &transport, std::vector<std::string> hosts);

  // Each adds a handler, which runs after the table has been updated.
  void on_join(std::function<void(const Join &)> handler) {
    on_join_.push_back(std::move(handler));
  }
  void on_depart(std::function<void(NodeId)> handler) { on_depart_.push_back(std::move(handler)); }

  // Marks the node as lost, unless it has sent Leave.
  void link_closed(NodeId node);

  bool complete() const { return joined_ > 0 && joined_ == roster_.size(); }
  const std::string &step() const { return step_; }
  uint32_t size() const { return size_; }
  Time joined_at(NodeId node) const { return entries_.at(node).joined_at; }
  State state(NodeId node) const { return entries_.at(node).state; }
  const Address &address(NodeId node) const { return entries_.at(node).address; }
  bool is_listening(NodeId node) const {
    return state(node) == State::joined && address(node).port != 0;
  }
  // Those that are listening, of the node's children in the world's pipelined broadcast.
  std::vector<NodeAddress> pipeline_children(NodeId node) const;
  // The agent's, on its node.
  pid_t process(NodeId node) const { return entries_.at(node).process; }

  // The nodes in that state.
  std::vector<NodeId> joined() const;

  // A node that has not joined has an empty entry.
  const wire::Roster &roster() const { return roster_; }
  std::string host(NodeId node) const;
  // The names of the nodes that have not joined. None if the launcher did not supply the names.
  std::vector<std::string> awaited_hosts() const;

 private:
  struct Entry {
    State state = State::awaited;
    Time joined_at;
    Address address;
    pid_t process = 0;
    std::vector<NodeId> requesters;
    // The nodes that are told only when this one is gone.
    std::vector<NodeId> watchers;
  };

  // Throws if the node does not fit the step that earlier nodes described.
  void join(const Join &join);
  void depart(NodeId node, State state);
  void answer_requesters(NodeId node);

  Transport &transport_;
  std::vector<std::string> hosts_;
  std::string step_;
  uint32_t size_ = 0;
  size_t joined_ = 0;
  wire::Roster roster_;
  std::vector<Entry> entries_;
  std::vector<std::function<void(const Join &)>> on_join_;
  std::vector<std::function<void(NodeId)>> on_depart_;
};

// "n1,n2", with at most eight names.
std::string list_hosts(std::vector<std::string> hosts);

}  // namespace muster::step
