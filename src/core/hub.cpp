#include "core/hub.hpp"

#include "health/hub_timing.hpp"
#include "step/layout.hpp"
#include "util/timeouts.hpp"

namespace muster::core {
namespace {

using namespace wire::step;

}  // namespace

Hub::Hub(Transport &transport, Launcher &launcher, Settings settings,
         std::vector<std::string> hosts)
    : settings_(std::move(settings)),
      transport_(transport),
      launcher_(launcher),
      started_(transport.now()),
      nodes_(transport, std::move(hosts)),
      publish_store_(transport) {}

void Hub::receive(NodeId from, const Message &message) {
  std::visit(Overloaded{
                 [&](const Join &m) { join(m); },
                 [&](const Leave &) { depart(from, NodeTable::State::left); },
                 [&](const Candidates &m) { coordinator_.receive(from, m); },
                 [&](const ProbeResult &m) { coordinator_.receive(from, m); },
                 [&](const Listening &m) { nodes_.listening(from, m.address); },
                 [&](const Notice &m) { launcher_.print_message(m.text); },
                 [&](const Locate &m) { nodes_.locate(from, m.node); },
                 [&](const Unreachable &m) { unreachable(from, m); },
                 [&](const FetchRequest &m) { publish_store_.receive(from, m); },
                 [&](const RpcRequest &m) { ask(from, m); },
                 [&](const wire::torch::Request &m) { torch_.receive(from, m); },
                 [&](const wire::torch::Subscribe &m) { torch_.receive(from, m); },
                 [&](const wire::torch::Ack &m) { torch_.receive(from, m); },
                 [&](const Report &m) {
                   reports_.record(from, m);
                   policy_.check_soon();
                 },
                 [&](const PollReply &m) {
                   poll_.receive(from, m);
                   policy_.check_soon();
                 },
                 [&](const Abort &m) { policy_.aborted(m, nodes_.host(from)); },
                 [&](const AgentFailed &m) { policy_.agent_failed(m.why, nodes_.host(from)); },
                 [&](const auto &) {
                   fail(MUSTER_ERR_PROTOCOL, "message type {} is not for the hub",
                        wire::type_of(message));
                 },
             },
             message);
}

void Hub::join(const Join &join) {
  nodes_.join(join);
  torch_.set_rank_count(join.size);
  if (join.address.port == 0 && join.node_count > 1) coordinator_.joined(join.node);
  if (!nodes_.complete()) return;
  const Layout layout(nodes_.roster(), nodes_.size());
  publish_store_.publish(prefixed(KeySpace::roster), wire::encode(layout.roster()));
}

void Hub::depart(NodeId node, NodeTable::State state) {
  nodes_.depart(node, state);
  coordinator_.departed(node);
  torch_.node_gone(node);
}

void Hub::ask(NodeId from, const RpcRequest &ask) {
  if (ask.method != Method::status) return publish_store_.receive(from, ask);
  report_status([this, from, id = ask.id](View step) {
    transport_.send(from, RpcResponse{id, {}, step});
  });
}

void Hub::report_status(std::function<void(View)> done) {
  poll_.take([this, done = std::move(done)] { done(wire::encode(take_snapshot().status())); });
}

void Hub::link_closed(NodeId node, ReportStore::Loss loss) {
  if (nodes_.state(node) == NodeTable::State::joined) {
    depart(node, NodeTable::State::lost);
  }
  reports_.node_gone(node, loss);
  poll_.node_gone(node);
  policy_.check_soon();
}

// The fault may be with that node, or only between the two.
void Hub::unreachable(NodeId from, const Unreachable &report) {
  if (suspected_links_.contains(report.node)) return;
  suspected_links_[report.node] =
      transport_.after(timeouts::kLeaveAfterUnreachable, [this, from, report] {
        if (nodes_.state(report.node) != NodeTable::State::joined) return;
        poll_.take([this, from, report] {
          const auto latest = reports_.by_node().find(report.node);
          const bool answers = latest != reports_.by_node().end() && latest->second.poll_reply;
          if (nodes_.state(report.node) != NodeTable::State::joined) return;
          // The node is about to count as lost, which fails only the waits that need it.
          if (!answers && settings_.on_failure == Settings::OnFailure::carry_on) return;
          end(1, str_format("{} cannot reach the agent on {} at {}: {}{}", nodes_.host(from),
                            nodes_.host(report.node), nodes_.address(report.node).text(),
                            report.why, answers ? "" : "; nor does it answer the hub"));
        });
      });
}

void Hub::finish_step() {
  policy_.finish_step();
  if (!settings_.stats) return;
  for (const std::string &line : describe_start_up(nodes_, reports_, started_)) {
    launcher_.print_message(line);
  }
}

}  // namespace muster::core
