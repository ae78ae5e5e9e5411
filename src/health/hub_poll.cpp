#include "health/hub_poll.hpp"

#include <utility>

namespace muster::core {
namespace {

constexpr Duration kTimeToAnswer = std::chrono::seconds(2);

}  // namespace

void RollCall::take(Done done) {
  next_.push_back(std::move(done));
  if (!deadline_) begin();
}

void RollCall::begin() {
  current_ = std::exchange(next_, {});
  ledger_.forget_answers();
  std::vector<NodeId> nodes;
  for (NodeId node = 0; node < registry_.roster().size(); ++node) {
    if (registry_.state(node) == Registry::State::joined) nodes.push_back(node);
  }
  awaited_ = {nodes.begin(), nodes.end()};
  outside_.multicast(nodes, wire::step::Roll{++serial_});
  deadline_ = outside_.after(nodes.empty() ? Duration() : kTimeToAnswer, [this] { finish(); });
}

void RollCall::receive(NodeId from, const wire::step::Present &present) {
  if (present.serial != serial_) return;
  ledger_.record(from, present);
  node_gone(from);
}

void RollCall::node_gone(NodeId node) {
  if (awaited_.erase(node) > 0 && awaited_.empty()) finish();
}

// The deadline stays set meanwhile, so that a callback cannot start a call under the others.
void RollCall::finish() {
  awaited_.clear();
  for (const Done &done : std::exchange(current_, {})) done();
  deadline_.reset();
  if (!next_.empty()) begin();
}

}  // namespace muster::core
