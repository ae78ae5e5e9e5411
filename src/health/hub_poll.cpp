#include "health/hub_poll.hpp"

#include <utility>

#include "util/timeouts.hpp"

namespace muster::health {

void Poll::take(Done done) {
  next_.push_back(std::move(done));
  if (!deadline_) begin();
}

void Poll::begin() {
  current_ = std::exchange(next_, {});
  reports_.forget_answers();
  const std::vector<NodeId> nodes = nodes_.joined();
  awaited_ = {nodes.begin(), nodes.end()};
  transport_.multicast(nodes, PollRequest{++serial_});
  deadline_ = transport_.after(nodes.empty() ? Duration() : timeouts::kPoll, [this] { finish(); });
}

void Poll::receive(NodeId from, const PollReply &poll_reply) {
  if (poll_reply.serial != serial_) return;
  reports_.record(from, poll_reply);
  node_gone(from);
}

void Poll::node_gone(NodeId node) {
  if (awaited_.erase(node) > 0 && awaited_.empty()) finish();
}

// deadline_ stays set while the callbacks run, so that one callback cannot start a new poll, which
// would clear the replies that the remaining callbacks need.
void Poll::finish() {
  awaited_.clear();
  for (const Done &done : std::exchange(current_, {})) done();
  deadline_.reset();
  if (!next_.empty()) begin();
}

}  // namespace muster::health
