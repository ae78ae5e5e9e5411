#include "step/hub_nodes.hpp"

#include <set>
#include <utility>

#include "util/limits.hpp"
#include "exchange/pipelined_bcast.hpp"

namespace muster::core {

using wire::step::Located;

void Registry::join(const wire::step::Join &join) {
  if (seats_.empty() && join.node_count <= join.size && join.size <= limits::kRanks) {
    step_ = join.step;
    size_ = join.size;
    seats_.resize(join.node_count);
    roster_.resize(join.node_count);
  }
  if (join.size != size_ || join.node_count != seats_.size() || join.node >= seats_.size() ||
      state(join.node) != State::awaited) {
    fail(MUSTER_ERR_PROTOCOL,
         "{} joined as node {} of {} with {} ranks in all, which does not fit the other nodes",
         printable(join.entry.host), join.node, join.node_count, join.size);
  }
  Seat &seat = seats_[join.node];
  seat.state = State::joined;
  seat.joined_at = outside_.now();
  seat.address = join.address;
  roster_[join.node] = join.entry;
  ++joined_;
  answer_askers(join.node);
}

void Registry::listening(NodeId node, const Address &address) {
  seats_.at(node).address = address;
  answer_askers(node);
}

void Registry::depart(NodeId node, State state) {
  seats_.at(node).state = state;
  answer_askers(node);
}

void Registry::locate(NodeId asker, NodeId node) {
  seats_.at(node).askers.push_back(asker);
  answer_askers(node);
}

void Registry::answer_askers(NodeId node) {
  Seat &seat = seats_.at(node);
  if (seat.state == State::left || seat.state == State::lost) {
    outside_.multicast(std::exchange(seat.askers, {}), Located{node, std::nullopt});
  } else if (seat.address.port != 0) {
    for (const NodeId asker : std::exchange(seat.askers, {})) {
      outside_.send(asker, Located{node, seat.address, below_in_cascade(asker)});
    }
  }
}

std::vector<wire::step::Whereabouts> Registry::below_in_cascade(NodeId node) const {
  std::vector<wire::step::Whereabouts> found;
  for (const std::vector<NodeId> &children : Cascade::children_of(node, seats_.size())) {
    for (const NodeId child : children) {
      const Seat &seat = seats_.at(child);
      if (seat.state == State::joined && seat.address.port != 0)
        found.push_back({child, seat.address});
    }
  }
  return found;
}

std::string Registry::host(NodeId node) const {
  return state(node) == State::awaited ? sprint("node {}", node) : printable(roster_[node].host);
}

std::string Registry::awaited_hosts() const {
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
