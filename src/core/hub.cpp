#include "core/hub.hpp"

#include "step/layout.hpp"

namespace muster::core {

Hub::Hub(step::Transport &transport, step::Launcher &launcher, const Settings &settings,
         std::vector<std::string> hosts)
    : nodes_(transport, std::move(hosts)),
      neighbours_(transport, nodes_, settings.fanout),
      rpc_(transport),
      published_(transport, rpc_),
      monitor_(transport, launcher, settings, nodes_,
               [this](View key) { return published_.has(key); }) {
  transport.on<step::Notice>([this, &launcher](NodeId, const step::Notice &notice) {
    if (notice.topic.empty() || topics_.insert(notice.topic).second)
      launcher.print_message(notice.text);
  });
  nodes_.on_join([this](const step::Join &) {
    if (!nodes_.complete()) return;
    const step::Layout layout(nodes_.roster(), nodes_.size());
    published_.publish(prefixed(health::KeySpace::roster), wire::encode(layout.roster()));
  });
}

void Hub::link_closed(NodeId node, Loss loss) {
  nodes_.link_closed(node);
  monitor_.link_closed(node, loss);
}

}  // namespace muster::core
