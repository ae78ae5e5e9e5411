#include "step/hub_nodes.hpp"

#include <set>
#include <utility>

#include "exchange/pipelined_bcast.hpp"
#include "util/limits.hpp"

namespace muster::core {

using wire::step::Located;

void NodeTable::join(const wire::step::Join &join) {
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
  roster_[join.node] = join.entry;
  ++joined_;
  answer_askers(join.node);
}

void NodeTable::listening(NodeId node, const Address &address) {
  entries_.at(node).address = address;
  answer_askers(node);
}

void NodeTable::depart(NodeId node, State state) {
  entries_.at(node).state = state;
  answer_askers(node);
}

void NodeTable::locate(NodeId asker, NodeId node) {
  entries_.at(node).askers.push_back(asker);
  answer_askers(node);
}

void NodeTable::answer_askers(NodeId node) {
  Entry &entry = entries_.at(node);
  if (entry.state == State::left || entry.state == State::lost) {
    transport_.multicast(std::exchange(entry.askers, {}), Located{node, std::nullopt});
  } else if (entry.address.port != 0) {
    for (const NodeId asker : std::exchange(entry.askers, {})) {
      transport_.send(asker, Located{node, entry.address, pipeline_children(asker)});
    }
  }
}

std::vector<wire::step::NodeAddress> NodeTable::pipeline_children(NodeId node) const {
  std::vector<wire::step::NodeAddress> found;
  for (const std::vector<NodeId> &children : PipelinedBcast::children_of(node, entries_.size())) {
    for (const NodeId child : children) {
      const Entry &entry = entries_.at(child);
      if (entry.state == State::joined && entry.address.port != 0)
        found.push_back({child, entry.address});
    }
  }
  return found;
}

std::string NodeTable::host(NodeId node) const {
  return state(node) == State::awaited ? str_format("node {}", node)
                                       : printable(roster_[node].host);
}

std::string NodeTable::awaited_hosts() const {
  constexpr size_t kMostNamed = 8;
  // A heterogeneous step's launcher knows only one component's.
  if (hosts_.size() != roster_.size()) return "";
  std::set<View> joined;
  for (const wire::NodeEntry &entry : roster_) joined.insert(entry.host);
  std::vector<std::string> names;
  for (const std::string &host : hosts_) {
    if (!joined.contains(host)) names.push_back(printable(host));
  }
  if (names.size() > kMostNamed) {
    names.resize(kMostNamed);
    names.emplace_back("...");
  }
  return muster::join(names, ",");
}

}  // namespace muster::core
