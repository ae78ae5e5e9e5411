#include "health/hub_reports.hpp"

namespace muster::health {

void ReportStore::record(NodeId node, const Report &report) {
  NodeReport &latest = by_node_[node];
  latest.joined = report.joined;
  latest.active = report.active;
  latest.milestones = report.milestones;
  set_waits(latest, report.waits);
  for (const auto &[group, size, rank, rounds] : report.group_leaves) {
    GroupLeaves &group_leaves = group_leaves_[group];
    group_leaves[rank] = rounds;
    if (group_leaves.size() == size) group_leaves_.erase(group);
  }
  for (const auto &[rank, status, active] : report.exits) end(rank, {node, status, active});
}

void ReportStore::forget_answers() {
  for (auto &[node, latest] : by_node_) latest.poll_reply.reset();
}

void ReportStore::node_gone(NodeId node, Loss loss) {
  NodeReport &latest = by_node_[node];
  for (const Rank rank : nodes_.roster().at(node).ranks.list()) {
    end(rank, {node, {}, latest.active.contains(rank), loss});
  }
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

void ReportStore::end(Rank rank, ExitRecord exit) {
  exit.order = exits_.size();
  const auto [first, is_new] = exits_.emplace(rank, exit);
  if (!is_new && exit.loss != Loss::none) return;
  // A node reports an exit again if it learns only later that the rank had initialized a library.
  first->second.active |= exit.active;
  if (exit.active || exit.loss == Loss::node_silent) has_unfinalized_exit_ = true;
}

}  // namespace muster::health
