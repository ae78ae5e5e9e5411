#include "step/hub_neighbours.hpp"

#include "util/tree.hpp"

namespace muster::step {

NeighbourAnnouncer::NeighbourAnnouncer(Transport &transport, const NodeTable &nodes,
                                       uint32_t fanout)
    : transport_(transport), nodes_(nodes), fanout_(fanout) {
  transport.on<Listening>([this](NodeId from, const Listening &) {
    if (is_large(nodes_.roster().size())) on_listening(from);
  });
}

// A child dials its parent.
void NeighbourAnnouncer::on_listening(NodeId node) {
  const Tree tree{static_cast<uint32_t>(nodes_.roster().size()), fanout_};
  const auto announce = [this](NodeId parent, NodeId child) {
    if (nodes_.is_listening(parent) && nodes_.is_listening(child))
      transport_.send(child, Neighbours{{{parent, nodes_.address(parent)}}});
  };
  if (const auto parent = tree.parent(node)) announce(*parent, node);
  const auto [begin, end] = tree.children(node);
  for (NodeId child = begin; child < end; ++child) announce(node, child);

  // Deferred, so that the last nodes to join get their answers first.
  if (++listening_ == tree.size) timer_ = transport_.after({}, [this] { announce_pipeline(); });
}

void NeighbourAnnouncer::announce_pipeline() {
  for (const NodeId node : nodes_.joined()) {
    const Neighbours children{nodes_.pipeline_children(node)};
    if (!children.addresses.empty()) transport_.send(node, children);
  }
}

}  // namespace muster::step
