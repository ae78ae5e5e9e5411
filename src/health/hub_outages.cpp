#include "health/hub_outages.hpp"

#include "health/hub_root_cause.hpp"
#include "util/timeouts.hpp"

namespace muster::health {

Outages::Outages(step::Transport &transport, step::Launcher &launcher, const step::NodeTable &nodes,
                 const ReportStore &reports, Poll &poll)
    : transport_(transport), launcher_(launcher), nodes_(nodes), reports_(reports), poll_(poll) {
  transport.on<step::Unreachable>(
      [this](NodeId from, const step::Unreachable &report) { unreachable(from, report); });
  // A node that was named for missing a poll answers that poll in the end.
  transport.on<PollReply>([this](NodeId from, const PollReply &) { set_silent(from, false); });
}

void Outages::set_silent(NodeId node, bool is_silent) {
  if (!is_silent) {
    if (named_.erase(node) > 0 && named_.empty()) launcher_.print_message("all nodes answer again");
  } else if (!named_.contains(node) && !std::exchange(is_polling_, true)) {
    poll_.take([this] {
      is_polling_ = false;
      name_silent_nodes();
    });
  }
}

// A node that was itself cut off sends its complaints afterwards.
void Outages::unreachable(NodeId from, const step::Unreachable &report) {
  const auto is_explained = [this, from, node = report.node] {
    return ever_named_.contains(from) || ever_named_.contains(node) ||
           unreachable_.contains(node) || nodes_.state(node) != step::NodeTable::State::joined;
  };
  if (is_explained()) return;
  poll_.take([=, this] {
    name_silent_nodes();
    if (is_explained()) return;
    unreachable_.insert(report.node);
    launcher_.print_message(str_format("{} cannot reach the agent on {} at {}: {}; it keeps trying",
                                       nodes_.host(from), nodes_.host(report.node),
                                       nodes_.address(report.node).text(), report.why));
  });
}

// Runs after a poll. If no node has answered, the fault is more likely at this end.
void Outages::name_silent_nodes() {
  std::set<NodeId> silent;
  RankSet ranks;
  bool has_answer = false;
  for (const NodeId node : nodes_.joined()) {
    const auto latest = reports_.by_node().find(node);
    if (latest != reports_.by_node().end() && latest->second.poll_reply) {
      has_answer = true;
    } else if (named_.insert(node).second) {
      silent.insert(node);
      ranks.add(nodes_.roster()[node].ranks);
    }
  }
  if (silent.empty()) return;
  ever_named_.insert(silent.begin(), silent.end());
  const std::string hosts = step::list_hosts(hosts_of(silent));
  const std::string finding = has_answer || named_.size() > silent.size()
                                  ? str_format("no answer from {}, with {}", hosts, named(ranks))
                              : silent.size() == 1
                                  ? str_format("srun's host and {} have lost contact", hosts)
                                  : "srun's host reaches none of the step's nodes";
  launcher_.print_message(finding + "; the step goes on");
  if (has_answer && !slurm_timer_) ask_slurm();
}

// Slurm ends a job that loses a node, except under --no-kill.
void Outages::ask_slurm() {
  std::erase_if(
      named_, [this](NodeId node) { return nodes_.state(node) != step::NodeTable::State::joined; });
  if (named_.empty()) return slurm_timer_.reset();
  launcher_.ask_whether_down(hosts_of(named_));
  slurm_timer_ = transport_.after(timeouts::kAskSlurm, [this] { ask_slurm(); });
}

std::vector<std::string> Outages::hosts_of(const std::set<NodeId> &nodes) const {
  std::vector<std::string> hosts;
  hosts.reserve(nodes.size());
  for (const NodeId node : nodes) hosts.push_back(nodes_.roster()[node].host);
  return hosts;
}

}  // namespace muster::health
