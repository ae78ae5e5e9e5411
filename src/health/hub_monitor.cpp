#include "health/hub_monitor.hpp"

#include "health/hub_timing.hpp"
#include "util/timeouts.hpp"

namespace muster::health {

using NodeState = step::NodeTable::State;

Monitor::Monitor(step::Transport &transport, step::Launcher &launcher, const Settings &settings,
                 const step::NodeTable &nodes, step::RpcServer &rpc, IsPublished is_published)
    : transport_(transport),
      launcher_(launcher),
      settings_(settings),
      nodes_(nodes),
      is_published_(std::move(is_published)) {
  transport.on<Report>([this](NodeId from, const Report &report) {
    reports_.record(from, report);
    policy_.check_soon();
  });
  transport.on<PollReply>([this](NodeId from, const PollReply &reply) {
    poll_.receive(from, reply);
    policy_.check_soon();
  });
  transport.on<RankAbort>(
      [this](NodeId from, const RankAbort &abort) { policy_.aborted(abort, nodes_.host(from)); });
  transport.on<AgentFailed>([this](NodeId from, const AgentFailed &failed) {
    policy_.agent_failed(failed.why, nodes_.host(from));
  });
  transport.on<step::Unreachable>(
      [this](NodeId from, const step::Unreachable &report) { suspect_link(from, report); });
  rpc.on(step::Method::status, [this, &rpc](step::RpcServer::Caller caller, const auto &) {
    report_status([&rpc, caller](View status) { rpc.reply(caller, status); });
  });
}

void Monitor::report_status(std::function<void(View)> done) {
  poll_.take([this, done = std::move(done)] { done(wire::encode(take_snapshot().status())); });
}

void Monitor::link_closed(NodeId node, ReportStore::Loss loss) {
  reports_.node_gone(node, loss);
  poll_.node_gone(node);
  policy_.check_soon();
}

// A link also breaks when its peer leaves normally, so the hub first waits for that peer's Leave.
void Monitor::suspect_link(NodeId from, const step::Unreachable &report) {
  if (suspected_links_.contains(report.node)) return;
  suspected_links_[report.node] =
      transport_.after(timeouts::kLeaveAfterUnreachable, [this, from, report] {
        if (nodes_.state(report.node) != NodeState::joined) return;
        poll_.take([this, from, report] { confirm_broken_link(from, report); });
      });
}

// Runs after a poll, which shows whether the node is down or only the path between the two nodes.
void Monitor::confirm_broken_link(NodeId from, const step::Unreachable &report) {
  if (nodes_.state(report.node) != NodeState::joined) return;
  const auto latest = reports_.by_node().find(report.node);
  const bool has_replied = latest != reports_.by_node().end() && latest->second.poll_reply;
  // A node that did not reply will soon count as lost, which fails only the waits that need it.
  if (!has_replied && settings_.on_failure == Settings::OnFailure::carry_on) return;
  end(1, str_format("{} cannot reach the agent on {} at {}: {}{}", nodes_.host(from),
                    nodes_.host(report.node), nodes_.address(report.node).text(), report.why,
                    has_replied ? "" : "; nor does it answer the hub"));
}

void Monitor::finish_step() {
  policy_.finish_step();
  if (!settings_.stats) return;
  for (const std::string &line : describe_start_up(nodes_, reports_, started_)) {
    launcher_.print_message(line);
  }
}

}  // namespace muster::health
