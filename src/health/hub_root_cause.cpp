#include "health/hub_root_cause.hpp"

#include <sys/wait.h>

#include <csignal>

#include "util/wait_status.hpp"

namespace muster::health {
namespace {

RankSet left_before(const Snapshot &snapshot, const Wait &round) {
  RankSet finished;
  RankSet gone;
  for (const auto &[rank, rounds] : snapshot.reports.group_leaves(round.id.group)) {
    (rounds > round.id.round ? finished : gone).add(rank);
  }
  gone.add(snapshot.ended.within(round.members).without(finished));
  return gone;
}

std::string host_of(const step::NodeTable &nodes, Rank rank) {
  NodeId node = 0;
  while (!nodes.roster().at(node).ranks.contains(rank)) ++node;
  return nodes.host(node);
}

Cause loss_of_node(const Snapshot &snapshot, const ReportStore::ExitRecord &exit) {
  const std::string host = snapshot.nodes.host(exit.node);
  const RankSet ranks = snapshot.nodes.roster().at(exit.node).ranks.within(snapshot.lost);
  const std::string who = str_format("{} {}", ranks.size() == 1 ? "rank" : "ranks", ranks.text(8));
  if (exit.loss == ReportStore::Loss::node_silent) {
    return {str_format("{}, which has {}, is cut off or down", host, who)};
  }
  return {str_format("the agent on {} is gone, and with it {}", host, who)};
}

}  // namespace

RankSet exited_members(const Snapshot &snapshot, const PendingWait &pending) {
  const Wait &wait = pending.wait;
  if (pending.is_met && wait.kind != WaitKind::round) return {};
  switch (wait.kind) {
    case WaitKind::round:
      return left_before(snapshot, wait);
    case WaitKind::one_round:
      // A one-round group leaves no record of which ranks completed its round. So a rank that
      // exited with 0 may have completed the round, while the result is still in transit to other
      // nodes.
      return snapshot.failed.within(wait.members);
    case WaitKind::direct: {
      RankSet gone = wait.needs.within(snapshot.failed);
      gone.add(wait.members.within(snapshot.lost));
      return gone;
    }
    case WaitKind::any_one:
      break;
  }
  return {};
}

RankSet exited_peers(const Snapshot &snapshot, const PendingWait &pending) {
  if (pending.is_met || pending.wait.kind != WaitKind::direct) return {};
  return pending.wait.needs.within(snapshot.ended);
}

// A waiting rank might still publish from another thread. So an exited rank is blamed only if it
// failed, or if all running ranks are single-threaded and blocked.
RankSet exited_publishers(const Snapshot &snapshot, const PendingWait &pending) {
  if (pending.wait.kind != WaitKind::any_one) return {};
  const bool all_blocked = snapshot.living.without(snapshot.blocked).empty();
  return pending.missing.within(all_blocked ? snapshot.ended : snapshot.failed);
}

// Libraries raise SIGABRT, and the kernel SIGPIPE, on finding that a peer has gone.
bool has_crashed(const ReportStore::ExitRecord &exit) {
  const int status = exit.status.value_or(0);
  return exit.loss != ReportStore::Loss::none ||
         (WIFSIGNALED(status) && WTERMSIG(status) != SIGABRT && WTERMSIG(status) != SIGPIPE);
}

// A crash makes other ranks fail in turn, and their reports can arrive first. So a crash is blamed
// before any other failure, and a failure before a clean exit. Among equals, the earliest exit is
// blamed.
Cause root_cause(const Snapshot &snapshot, const RankSet &suspects) {
  const std::vector<Rank> ended = suspects.within(snapshot.ended).list();
  if (ended.empty()) {
    return {str_format("rank {} on {} has left the group", suspects.front(),
                       host_of(snapshot.nodes, suspects.front()))};
  }
  const auto weight = [&](Rank rank) {
    const ReportStore::ExitRecord &exit = snapshot.reports.exits().at(rank);
    const bool had_finalized = !exit.is_failure() && snapshot.joined.contains(rank) && !exit.active;
    return std::tuple(!has_crashed(exit), !exit.is_failure(), had_finalized, exit.order);
  };
  const Rank rank = *std::min_element(ended.begin(), ended.end(),
                                      [&](Rank a, Rank b) { return weight(a) < weight(b); });
  const ReportStore::ExitRecord &exit = snapshot.reports.exits().at(rank);
  if (exit.loss != ReportStore::Loss::none) return loss_of_node(snapshot, exit);

  View when;
  if (exit.active) when = " without finalizing";
  if (!snapshot.joined.contains(rank)) when = " before joining";
  return {str_format("rank {} on {} {}{}", rank, snapshot.nodes.host(exit.node),
                     exit.status ? describe_status(*exit.status) : "ended", when),
          std::max(exit_code_of(exit.status.value_or(0)), 1), snapshot.joined.contains(rank)};
}

}  // namespace muster::health
