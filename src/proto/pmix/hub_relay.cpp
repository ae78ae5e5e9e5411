#include "proto/pmix/hub_relay.hpp"

#include "proto/pmix/messages.hpp"

namespace muster::pmix {

void relay_events(step::Transport &transport, step::NodeTable &nodes, const Settings &settings) {
  using State = step::NodeTable::State;
  const auto relay = [&transport, &nodes](NodeId /*from*/, const auto &message) {
    std::vector<NodeId> receivers;
    for (NodeId node = 0; node < nodes.roster().size(); ++node) {
      if (nodes.state(node) == State::joined) receivers.push_back(node);
    }
    transport.multicast(receivers, message);
  };
  transport.on<Event>(relay);
  transport.on<RanksLost>(relay);
  if (settings.on_failure == Settings::OnFailure::end) return;
  nodes.on_depart([relay, &nodes](NodeId node) {
    if (nodes.state(node) == State::lost) relay(node, RanksLost{nodes.roster()[node].ranks});
  });
}

}  // namespace muster::pmix
