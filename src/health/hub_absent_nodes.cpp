#include "health/hub_absent_nodes.hpp"

#include "health/hub_root_cause.hpp"
#include "util/timeouts.hpp"

namespace muster::health {

void AbsentNodes::record_running(const std::vector<std::string> &hosts, Time now) {
  for (const std::string &host : hosts) running_since_.try_emplace(host, now);
}

std::optional<Time> AbsentNodes::investigate(const Snapshot &snapshot, bool may_warn) {
  if (snapshot.waits.empty() || snapshot.nodes.complete()) return std::nullopt;
  const Time now = snapshot.reports.now();
  if (!awaited_since_) {
    awaited_since_ = now;
    next_question_ = now + timeouts::kAskAboutAbsentNodes;
  }
  std::vector<std::string> silent = snapshot.nodes.awaited_hosts();
  const bool has_names = !silent.empty();
  std::erase_if(silent, [this](const std::string &host) { return starting_.contains(host); });
  if (has_names && silent.empty()) return std::nullopt;

  if (has_names && now >= next_question_) {
    next_question_ = now + timeouts::kAskSlurm;
    launcher_.ask_whether_running(silent);
  }
  if (may_warn && now >= *awaited_since_ + timeouts::kWarnOfSuspicion &&
      !std::exchange(has_warned_, true)) {
    launcher_.print_message(str_format(
        "no agent has joined from {} ({}); either the tasks there have yet to start, or "
        "plugstack.conf there lacks muster's line",
        has_names ? step::list_hosts(silent) : "some nodes", named(snapshot.without_agent())));
  }
  return now + timeouts::kAskAboutAbsentNodes;
}

// Only its own agent knows a node's ranks. So the wait must need all absent nodes, unless none of
// them will join.
std::optional<std::string> AbsentNodes::obstacle_to(const Snapshot &snapshot,
                                                    const PendingWait &pending) const {
  if (failed_.empty() && running_since_.empty()) return std::nullopt;
  const RankSet absent = snapshot.without_agent();
  const bool needs_no_other =
      pending.wait.kind != WaitKind::any_one || pending.missing.without(absent).empty();
  if (pending.missing.within(absent).empty() || !needs_no_other) return std::nullopt;

  const std::vector<std::string> awaited = snapshot.nodes.awaited_hosts();
  std::vector<std::string> lacking = awaited;
  std::erase_if(lacking, [&](const std::string &host) {
    return starting_.contains(host) || failed_.contains(host) || !running_since_.contains(host) ||
           snapshot.reports.now() < running_since_.at(host) + timeouts::kAgentSpeaksUp;
  });
  if (failed_.size() + lacking.size() != awaited.size() &&
      !absent.without(pending.missing).empty()) {
    return std::nullopt;
  }
  if (!failed_.empty()) {
    return str_format("the tasks on {} failed to start",
                      step::list_hosts({failed_.begin(), failed_.end()}));
  }
  if (lacking.empty()) return std::nullopt;
  return str_format("the tasks on {} run without muster; plugstack.conf there lacks its line",
                    step::list_hosts(lacking));
}

}  // namespace muster::health
