#include "step/hub_nodes.hpp"

#include <set>
#include <utility>

#include "util/limits.hpp"
#include "util/log.hpp"
#include "util/tree.hpp"

namespace muster::step {

NodeTable::NodeTable(Transport &transport, std::vector<std::string> hosts)
    : transport_(transport), hosts_(std::move(hosts)) {
  transport.on<Join>([this](NodeId, const Join &message) { join(message); });
  transport.on<Leave>([this](NodeId from, const Leave &) { depart(from, State::left); });
  transport.on<Listening>([this](NodeId from, const Listening &listening) {
    entries_.at(from).address = listening.address;
    answer_requesters(from);
  });
  transport.on<Locate>([this](NodeId from, const Locate &locate) {
    Entry &entry = entries_.at(locate.node);
    (locate.only_if_gone ? entry.watchers : entry.requesters).push_back(from);
    answer_requesters(locate.node);
  });
}

void NodeTable::join(const Join &join) {
  if (entries_.empty() && join.node_count <= join.size && join.size <= limits::kRanks) {
    step_ = join.step;
    size_ = join.size;
    entries_.resize(join.node_count);
    roster_.resize(join.node_count);
  }
  if (join.size != size_ || join.node_count != entries_.size() || join.node >= entries_.size() ||
      state(join.node) != State::awaited) {
    fail(MUSTER_ERR_PROTOCOL,
         "{} joined as node {} of {} with {} ranks in all, which does not fit the other nodes",
         printable(join.entry.host), join.node, join.node_count, join.size);
  }
  Entry &entry = entries_[join.node];
  entry.state = State::joined;
  entry.joined_at = transport_.now();
  entry.address = join.address;
  entry.process = join.process;
  roster_[join.node] = join.entry;
  ++joined_;
  log_event("{} has joined as node {}, with ranks {}", host(join.node), join.node,
            join.entry.ranks.text(8));
  answer_requesters(join.node);
  for (const auto &handler : on_join_) handler(join);
}

void NodeTable::link_closed(NodeId node) {
  if (state(node) == State::joined) depart(node, State::lost);
}

void NodeTable::depart(NodeId node, State state) {
  entries_.at(node).state = state;
  log_event("{} {}", host(node), state == State::left ? "has left" : "is lost");
  answer_requesters(node);
  for (const auto &handler : on_depart_) handler(node);
}

void NodeTable::answer_requesters(NodeId node) {
  Entry &entry = entries_.at(node);
  if (entry.state == State::left || entry.state == State::lost) {
    transport_.multicast(std::exchange(entry.requesters, {}), Located{node, std::nullopt});
    transport_.multicast(std::exchange(entry.watchers, {}), Located{node, std::nullopt});
  } else if (entry.address.port != 0) {
    for (const NodeId requester : std::exchange(entry.requesters, {})) {
      transport_.send(requester, Located{node, entry.address, pipeline_children(requester)});
    }
  }
}

std::vector<NodeAddress> NodeTable::pipeline_children(NodeId node) const {
  std::vector<NodeAddress> found;
  const auto size = static_cast<uint32_t>(entries_.size());
  if (size < kSmallestDoubleTree) return found;
  for (const std::vector<NodeId> &children : double_tree_children(node, size)) {
    for (const NodeId child : children) {
      if (is_listening(child)) found.push_back({child, address(child)});
    }
  }
  return found;
}

std::vector<NodeId> NodeTable::joined() const {
  std::vector<NodeId> nodes;
  for (NodeId node = 0; node < entries_.size(); ++node) {
    if (state(node) == State::joined) nodes.push_back(node);
  }
  return nodes;
}

std::string NodeTable::host(NodeId node) const {
  return state(node) == State::awaited ? str_format("node {}", node)
                                       : printable(roster_[node].host);
}

std::vector<std::string> NodeTable::awaited_hosts() const {
  // In a heterogeneous step, the launcher knows the hosts of only one component.
  if (hosts_.size() != roster_.size()) return {};
  std::set<View> joined;
  for (const wire::NodeEntry &entry : roster_) joined.insert(entry.host);
  std::vector<std::string> names = hosts_;
  std::erase_if(names, [&](View host) { return joined.contains(host); });
  return names;
}

std::string list_hosts(std::vector<std::string> hosts) {
  constexpr size_t kMostNamed = 8;
  if (hosts.size() > kMostNamed) {
    hosts.resize(kMostNamed);
    hosts.emplace_back("...");
  }
  return printable(join(hosts, ","), SIZE_MAX);
}

}  // namespace muster::step
