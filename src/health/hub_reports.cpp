#include "health/hub_reports.hpp"

namespace muster::health {

void ReportStore::record(NodeId node, const Report &report) {
  NodeReport &latest = by_node_[node];
  clocks_.heard(node, report.sent_at);
  has_mpi_ = has_mpi_ || report.has_mpi;
  latest.received_at = now();
  latest.signals = report.signals;
  latest.joined = report.joined;
  latest.active = report.active;
  latest.oldest_program = report.oldest_program;
  latest.milestones = report.milestones;
  set_waits(latest, report.waits);
  for (const auto &[group, size, rank, rounds] : report.group_leaves) {
    GroupLeaves &group_leaves = group_leaves_[group];
    group_leaves[rank] = rounds;
    if (group_leaves.size() == size) group_leaves_.erase(group);
  }
  for (const Departure &departure : report.departures) record(node, departure);
  for (const auto &[rank, status, at] : report.exits)
    exits_.try_emplace(rank, ExitRecord{node, status, at, now()});
}

// A failure stays on record until it is dismissed, even if the task has started another program.
void ReportStore::record(NodeId node, const Departure &departure) {
  const auto known = departures_.find(departure.rank);
  if (known != departures_.end() && known->second.state == RankState::broken) {
    const bool is_same = departure.state == RankState::broken && departure.at == known->second.at;
    if (is_same) known->second.status = departure.status;
    if (is_same || !known->second.is_dismissed) return;
  }
  if (departure.state == RankState::active || departure.state == RankState::done) {
    if (known != departures_.end() && known->second.may_have_crashed())
      restarts_[departure.rank] = known->second;
    departures_.erase(departure.rank);
    return;
  }
  departures_[departure.rank] = {departure, node, now()};
  if (departure.state == RankState::broken) clocks_.measure(node);
}

void ReportStore::record(NodeId node, const RankAbort &abort) {
  aborts_.try_emplace(abort.rank, AbortRecord{abort, node, now()});
  clocks_.measure(node);
}

void ReportStore::mark_told(const RankSet &ranks) {
  for (const Rank rank : ranks.list()) departures_.at(rank).is_told = true;
}

void ReportStore::dismiss(const RankSet &ranks) {
  for (const Rank rank : ranks.list()) departures_.at(rank).is_dismissed = true;
}

void ReportStore::forget_answers() {
  for (auto &[node, latest] : by_node_) latest.poll_reply.reset();
}

void ReportStore::node_gone(NodeId node, Loss loss) {
  NodeReport &latest = by_node_[node];
  for (const Rank rank : nodes_.roster().at(node).ranks.list()) {
    const ExitRecord lost{node, {}, 0, now(), loss, latest.active.contains(rank)};
    has_lost_ranks_ = exits_.try_emplace(rank, lost).second || has_lost_ranks_;
  }
  if (loss == Loss::agent_gone && nodes_.state(node) != step::NodeTable::State::left)
    of_lost_agents_.add(nodes_.roster().at(node).ranks);
  latest.active = {};
  set_waits(latest, {});
}

const ReportStore::GroupLeaves &ReportStore::group_leaves(GroupId group) const {
  static const GroupLeaves none;
  const auto found = group_leaves_.find(group);
  return found == group_leaves_.end() ? none : found->second;
}

void ReportStore::set_waits(NodeReport &latest, std::vector<Wait> waits) {
  if (!latest.waits.empty()) --waiting_nodes_;
  latest.waits = std::move(waits);
  // Ages are capped at a century, so that arithmetic on them cannot overflow.
  constexpr uint64_t kOldest = Duration(std::chrono::years(100)).count();
  for (Wait &wait : latest.waits) wait.age_ms = std::min(wait.age_ms, kOldest);
  if (!latest.waits.empty()) ++waiting_nodes_;
}

}  // namespace muster::health
