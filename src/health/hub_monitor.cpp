#include "health/hub_monitor.hpp"

#include "health/hub_timing.hpp"
#include "util/timeouts.hpp"

namespace muster::health {

Monitor::Monitor(step::Transport &transport, step::Launcher &launcher, const Settings &settings,
                 const step::NodeTable &nodes, IsPublished is_published)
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
  transport.on<RankAbort>([this](NodeId from, const RankAbort &abort) {
    reports_.record(from, abort);
    policy_.check_soon();
  });
  transport.on<step::Join>([this](NodeId, const step::Join &join) {
    if (!reports_.of_lost_agents().empty())
      transport_.send(join.node, AgentsLost{reports_.of_lost_agents()});
  });
  transport.on<step::Starting>([this](NodeId, const step::Starting &starting) {
    policy_.absent_nodes().record(starting);
    policy_.check_soon();
  });
  transport.on<AgentFailed>([this](NodeId from, const AgentFailed &failed) {
    launcher_.print_message(
        str_format("the agent on {} failed: {}", nodes_.host(from), failed.why));
  });
}

void Monitor::report_status(std::function<void(View)> done) {
  poll_.take([this, done = std::move(done)] {
    wire::status::Step status = take_snapshot().status();
    amend_status_(status);
    done(wire::encode(status));
  });
}

bool Monitor::has_seen_every_exit() const {
  const Snapshot snapshot = take_snapshot();
  return nodes_.complete() && snapshot.living.empty() && snapshot.lost.empty();
}

void Monitor::link_closed(NodeId node, ReportStore::Loss loss) {
  reports_.node_gone(node, loss);
  poll_.node_gone(node);
  policy_.check_soon();
  // A step that Slurm kills loses all its agents, so losses are announced together.
  if (announcement_ || nodes_.state(node) == step::NodeTable::State::left) return;
  announcement_ = transport_.after(timeouts::kAnnounceLostAgents, [this] {
    announcement_.reset();
    transport_.multicast(nodes_.joined(), AgentsLost{reports_.of_lost_agents()});
  });
}

void Monitor::finish_step() {
  policy_.finish_step();
  if (!settings_.stats) return;
  for (const std::string &line : describe_start_up(nodes_, reports_, started_)) {
    launcher_.print_message(line);
  }
}

}  // namespace muster::health
