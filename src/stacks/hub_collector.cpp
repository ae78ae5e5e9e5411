#include "stacks/hub_collector.hpp"

#include "util/timeouts.hpp"

namespace muster::stacks {

Collector::Collector(step::Transport &transport, step::NodeTable &nodes)
    : transport_(transport), nodes_(nodes) {
  transport.on<Taken>([this](NodeId from, const Taken &taken) {
    if (taken.serial != serial_ || !awaited_.contains(from)) return;
    for (const wire::stacks::Group &group : taken.groups) {
      if (!group.ranks.empty() && !group.examples.empty()) merger_.add(group);
    }
    answered(from);
  });
  nodes.on_depart([this](NodeId node) { answered(node); });
}

void Collector::take(wire::stacks::Depth depth, Done done) {
  requests_.emplace_back(depth, std::move(done));
  if (requests_.size() == 1) begin();
}

void Collector::begin() {
  const std::vector<NodeId> nodes = nodes_.joined();
  awaited_ = {nodes.begin(), nodes.end()};
  transport_.multicast(nodes, Take{++serial_, requests_.front().first});
  deadline_ = transport_.after(nodes.empty() ? Duration() : timeouts::kStacksFromAgents,
                               [this] { finish(); });
}

void Collector::answered(NodeId node) {
  if (awaited_.erase(node) > 0 && awaited_.empty())
    deadline_ = transport_.after({}, [this] { finish(); });
}

void Collector::finish() {
  for (const NodeId node : std::exchange(awaited_, {})) {
    const wire::NodeEntry &entry = nodes_.roster().at(node);
    wire::stacks::Group silent{{.summary = "its node does not answer"},
                               entry.ranks,
                               static_cast<uint32_t>(entry.ranks.size())};
    for (const Rank rank : entry.ranks.list()) silent.examples.push_back({rank, 0, "", entry.host});
    merger_.add(silent);
  }
  const std::vector<wire::stacks::Group> groups = std::exchange(merger_, {}).groups();
  const Done done = std::move(requests_.front().second);
  requests_.pop_front();
  if (!requests_.empty()) begin();
  done(groups);
}

}  // namespace muster::stacks
