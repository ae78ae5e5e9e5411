// The hub's side of finding a network that all nodes share.
//
// Rank 0's node, the anchor, offers its addresses, and the other nodes try them. The first round
// has only the best one and those that NCCL and Gloo would choose, so a healthy cluster never waits
// for a dead end. The rest are tried only if some node misses the best.
#pragma once

#include <set>

#include "step/hub_nodes.hpp"

namespace muster::core {

class Survey : Pinned {
 public:
  using Say = std::function<void(const std::string &)>;

  Survey(Outside &outside, const Registry &registry, Say say)
      : outside_(outside), registry_(registry), say_(std::move(say)) {}

  void joined(NodeId node);
  void departed(NodeId node);
  void receive(NodeId from, const wire::step::Offer &offer);
  void receive(NodeId from, const wire::step::Missed &missed);

 private:
  void seek(const std::vector<std::string> &hosts);
  void advance();
  std::string safest_host() const;
  void settle_on(const std::string &host);
  void announce(const wire::step::Meeting &meeting);

  Outside &outside_;
  const Registry &registry_;
  Say say_;
  std::set<NodeId> members_;
  NodeId anchor_ = 0;
  std::optional<wire::step::Offer> offer_;
  std::vector<std::string> tried_;
  std::set<NodeId> awaited_;
  // By the first node to say so.
  std::map<std::string, NodeId> missed_;
  Alarm deadline_;
  std::optional<wire::step::Meeting> meeting_;
};

// The outcome when the anchor's address is to be `host`.
wire::step::Meeting meeting_at(const std::string &host, std::vector<std::string> common,
                               NodeId anchor, const wire::step::Offer &offer);

}  // namespace muster::core
