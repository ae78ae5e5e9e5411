#include "health/hub_reports.hpp"

namespace muster::core {

void Ledger::record(NodeId node, const wire::step::Report &report) {
  Sheet &sheet = sheets_[node];
  sheet.joined = report.joined;
  sheet.engaged = report.engaged;
  sheet.milestones = report.milestones;
  set_waits(sheet, report.waits);
  for (const auto &[group, size, rank, rounds] : report.departures) {
    Departures &departures = departures_[group];
    departures[rank] = rounds;
    if (departures.size() == size) departures_.erase(group);
  }
  for (const auto &[rank, status, engaged] : report.exits) end(rank, {node, status, engaged});
}

void Ledger::forget_answers() {
  for (auto &[node, sheet] : sheets_) sheet.present.reset();
}

void Ledger::node_gone(NodeId node, Loss loss) {
  Sheet &sheet = sheets_[node];
  for (const Rank rank : registry_.roster().at(node).ranks.list()) {
    end(rank, {node, {}, sheet.engaged.contains(rank), loss});
  }
  sheet.engaged = {};
  set_waits(sheet, {});
}

const Ledger::Departures &Ledger::departures(GroupId group) const {
  static const Departures none;
  const auto found = departures_.find(group);
  return found == departures_.end() ? none : found->second;
}

void Ledger::set_waits(Sheet &sheet, std::vector<wire::step::Wait> waits) {
  if (!sheet.waits.empty()) --waiting_nodes_;
  sheet.waits = std::move(waits);
  // A century, so that no sum on an age can overflow.
  constexpr uint64_t kOldest = Duration(std::chrono::years(100)).count();
  for (wire::step::Wait &wait : sheet.waits) wait.age_ms = std::min(wait.age_ms, kOldest);
  if (!sheet.waits.empty()) ++waiting_nodes_;
}

void Ledger::end(Rank rank, Fate fate) {
  fate.order = fates_.size();
  const auto [first, is_new] = fates_.emplace(rank, fate);
  if (!is_new && fate.loss != Loss::none) return;
  // A node reports an exit again if it learns only later that the rank was engaged.
  first->second.engaged |= fate.engaged;
  if (fate.engaged || fate.loss == Loss::node_silent) has_casualty_ = true;
}

}  // namespace muster::core
