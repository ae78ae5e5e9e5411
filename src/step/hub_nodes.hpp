// The hub's list of nodes: who has joined, where each listens, and who is gone.
#pragma once

#include <map>

#include "step/transport.hpp"

namespace muster::core {

class NodeTable : NonCopyable {
 public:
  enum class State : uint8_t { awaited, joined, left, lost };

  NodeTable(Transport &transport, std::vector<std::string> hosts)
      : transport_(transport), hosts_(std::move(hosts)) {}

  // Throws if the node does not fit the step that earlier nodes described.
  void join(const wire::step::Join &join);
  void listening(NodeId node, const Address &address);
  void depart(NodeId node, State state);
  void locate(NodeId asker, NodeId node);

  bool complete() const { return joined_ > 0 && joined_ == roster_.size(); }
  const std::string &step() const { return step_; }
  uint32_t size() const { return size_; }
  Time joined_at(NodeId node) const { return entries_.at(node).joined_at; }
  State state(NodeId node) const { return entries_.at(node).state; }
  const Address &address(NodeId node) const { return entries_.at(node).address; }

  // A node that has not joined has an empty entry.
  const wire::Roster &roster() const { return roster_; }
  std::string host(NodeId node) const;
  // The nodes that have not joined, as a list of names. Empty if those are not known.
  std::string awaited_hosts() const;

 private:
  struct Entry {
    State state = State::awaited;
    Time joined_at;
    Address address;
    std::vector<NodeId> askers;
  };

  void answer_askers(NodeId node);
  std::vector<wire::step::NodeAddress> pipeline_children(NodeId node) const;

  Transport &transport_;
  std::vector<std::string> hosts_;
  std::string step_;
  uint32_t size_ = 0;
  size_t joined_ = 0;
  wire::Roster roster_;
  std::vector<Entry> entries_;
};

}  // namespace muster::core
