#include "health/hub_clocks.hpp"

#include "util/timeouts.hpp"

namespace muster::health {
namespace {

constexpr int kProbes = 8;

// Capped at a century, so that arithmetic on it cannot overflow.
Time time_of(uint64_t stamp) {
  constexpr uint64_t kLatest = std::chrono::nanoseconds(std::chrono::years(100)).count();
  return Time(std::chrono::nanoseconds(std::min(stamp, kLatest)));
}

}  // namespace

Clocks::Clocks(step::Transport &transport) : transport_(transport) {
  transport.on<ClockProbe>([this](NodeId from, const ClockProbe &reply) {
    heard(from, reply.node_time);
    Offset &offset = offsets_.at(from);
    const auto bound = time_of(reply.hub_time) - time_of(reply.node_time);
    offset.at_least = std::max(offset.at_least.value_or(bound), bound);
    if (offset.probes < kProbes) probe(from);
  });
}

void Clocks::heard(NodeId node, uint64_t sent_at) {
  const Time now = transport_.now();
  const Offset fresh{now, now - time_of(sent_at)};
  Offset &offset = offsets_.try_emplace(node, fresh).first->second;
  if (now - offset.since > timeouts::kClockMeasurementLife) offset = fresh;
  offset.at_most = std::min(offset.at_most, fresh.at_most);
}

void Clocks::measure(NodeId node) {
  const auto offset = offsets_.find(node);
  if (offset != offsets_.end() && offset->second.probes == 0) probe(node);
}

void Clocks::probe(NodeId node) {
  ++offsets_.at(node).probes;
  transport_.send(node, ClockProbe{stamp_of(transport_.now())});
}

Moment Clocks::convert(NodeId node, uint64_t stamp) const {
  const auto found = offsets_.find(node);
  if (found == offsets_.end()) return {transport_.now()};
  const Offset &offset = found->second;
  const auto error = (offset.at_most - offset.at_least.value_or(offset.at_most)) / 2;
  return {time_of(stamp) + offset.at_most - error, std::chrono::abs(error)};
}

}  // namespace muster::health
