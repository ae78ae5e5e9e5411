#include "health/hub_root_cause.hpp"

#include <sys/wait.h>

#include "util/timeouts.hpp"
#include "util/wait_status.hpp"

namespace muster::health {
namespace {

RankSet left_before(const Snapshot &snapshot, const Wait &round) {
  RankSet finished;
  RankSet gone;
  for (const auto &[rank, rounds] : snapshot.reports.group_leaves(round.id.group)) {
    (rounds > round.id.round ? finished : gone).add(rank);
  }
  // What a lost agent has completed was not reported, so the other agents say if they need it.
  const RankSet unknown = snapshot.reports.of_lost_agents().within(snapshot.lost);
  gone.add(snapshot.ended.within(round.members).without(finished).without(unknown));
  gone.add(round.needs);
  // Its members may all have finished, while it still had the result to pass on.
  if (!round.needs.empty() && round.needs.within(unknown).empty()) gone.add(unknown);
  return gone;
}

// If rank 0 has exited with 0, a script may have another task of that node start the server.
bool lacks_a_server(const Snapshot &snapshot, const Wait &connect) {
  if (!snapshot.ended.contains(0)) return false;
  const ReportStore::ExitRecord &exit = snapshot.reports.exits().at(0);
  if (exit.loss == ReportStore::Loss::agent_gone) return false;
  const RankSet &neighbours = snapshot.nodes.roster().at(exit.node).ranks;
  return exit.is_failure() || neighbours.within(snapshot.living).without(connect.waiting).empty();
}

Cause loss_of_node(const Snapshot &snapshot, const ReportStore::ExitRecord &exit) {
  const std::string host = snapshot.nodes.host(exit.node);
  const std::string who = named(snapshot.nodes.roster().at(exit.node).ranks.within(snapshot.lost));
  if (exit.loss == ReportStore::Loss::node_down) {
    return {str_format("{}, which has {}, is down, according to Slurm", host, who)};
  }
  return {str_format("the agent on {} is gone, and with it {}", host, who)};
}

template <class Records>
const typename Records::mapped_type *record_of(const Records &records, Rank rank) {
  const auto found = records.find(rank);
  return found == records.end() ? nullptr : &found->second;
}

// Null for a failure that was dismissed, if the task then went on and ended in another way.
const ReportStore::DepartureRecord *departure_of(const Snapshot &snapshot, Rank rank) {
  const auto *departure = record_of(snapshot.reports.departures(), rank);
  return departure != nullptr && departure->is_dismissed && snapshot.ended.contains(rank) &&
                 departure->status != snapshot.reports.exits().at(rank).status
             ? nullptr
             : departure;
}

Cause describe_abort(const Snapshot &snapshot, const ReportStore::AbortRecord &abort) {
  // An exit code has eight bits, and a failure must not read as success.
  const int low_bits = abort.exit_code & 0xff;
  return {str_format("rank {} on {} aborted with code {}{}{}", abort.rank,
                     snapshot.nodes.host(abort.node), abort.exit_code,
                     abort.message.empty() ? "" : ": ", abort.message),
          low_bits == 0 && abort.exit_code != 0 ? 1 : low_bits};
}

Cause describe_end(const Snapshot &snapshot, Rank rank, NodeId node, std::optional<int> status,
                   View when) {
  return {str_format("rank {} on {} {}{}", rank, snapshot.nodes.host(node),
                     status ? describe_status(*status) : "ended", when),
          std::max(exit_code_of(status.value_or(0)), 1), snapshot.joined.contains(rank)};
}

Cause describe_rank(const Snapshot &snapshot, Rank rank) {
  if (const auto *abort = record_of(snapshot.reports.aborts(), rank))
    return describe_abort(snapshot, *abort);
  const auto *exit = record_of(snapshot.reports.exits(), rank);
  const auto *departure = departure_of(snapshot, rank);
  if (departure != nullptr && departure->state == RankState::leaving) {
    return {str_format("rank {} on {} {}", rank, snapshot.nodes.host(departure->node),
                       departure->can_finalize()  ? "closed its connection without finalizing"
                       : departure->awaits_others ? "ended its script before the other ranks"
                                                  : "left its process group")};
  }
  if (departure != nullptr &&
      (departure->state == RankState::broken || exit == nullptr || !exit->is_failure())) {
    return describe_departure(snapshot, *departure);
  }
  const ReportStore::ExitRecord &task = snapshot.reports.exits().at(rank);
  if (task.loss != ReportStore::Loss::none) return loss_of_node(snapshot, task);
  return describe_end(snapshot, rank, task.node, task.status,
                      snapshot.joined.contains(rank) ? "" : " before joining");
}

// MPICH has two answers to a lost peer, which it can notice before that peer's agent does: an abort
// with this class of error, and a segmentation fault.
bool has_aborted_for_a_peer(const Snapshot &snapshot, Rank rank) {
  const auto *abort = record_of(snapshot.reports.aborts(), rank);
  return abort != nullptr && abort->message.find("Other MPI error") != View::npos;
}

bool may_have_crashed_for_a_peer(const Snapshot &snapshot, Rank rank) {
  const auto *departure = departure_of(snapshot, rank);
  const int status = departure == nullptr ? 0 : departure->status.value_or(0);
  return WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV && departure->library == Library::pmi &&
         !snapshot.aborted.contains(rank);
}

// How close two failures must be to count as simultaneous, apart from the clocks' errors.
Clock::duration resolution_for(const Snapshot &snapshot, Rank first, Rank other) {
  if (may_have_crashed_for_a_peer(snapshot, first) &&
      !may_have_crashed_for_a_peer(snapshot, other) && !has_aborted_for_a_peer(snapshot, other))
    return timeouts::kEndSeenLate;
  const auto *departure = departure_of(snapshot, first);
  return departure == nullptr || departure->can_finalize() ? timeouts::kSimultaneous
                                                           : timeouts::kSimultaneousIfObserved;
}

bool is_a_tie(const Snapshot &snapshot, Rank first, Rank other) {
  const Moment start = moment_of(snapshot, first);
  const Moment moment = moment_of(snapshot, other);
  return moment.time - moment.error <
         start.time + start.error + resolution_for(snapshot, first, other);
}

Time time_for_blame(const Snapshot &snapshot, Rank rank) {
  return moment_of(snapshot, rank).time +
         (has_aborted_for_a_peer(snapshot, rank) ? timeouts::kEndSeenLate : Duration());
}

// Of the `early` ranks, only those that tie are mentioned.
std::string describe_others(const Snapshot &snapshot, Rank first, const RankSet &failures,
                            const RankSet &early) {
  RankSet tied;
  RankSet later;
  RankSet left;
  for (const Rank rank : failures.list()) {
    if (rank != first) (is_a_tie(snapshot, first, rank) ? tied : later).add(rank);
  }
  for (const Rank rank : early.without(failures).list()) {
    if (rank != first && is_a_tie(snapshot, first, rank)) left.add(rank);
  }
  std::string text;
  if (!tied.empty()) text += str_format("; {} failed at the same time", named(tied));
  if (!left.empty()) text += str_format("; {} left at the same time", named(left));
  if (!later.empty()) text += str_format("; {} failed after it", named(later));
  return text;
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
    case WaitKind::join:
    case WaitKind::library:
    case WaitKind::connect:
      break;
  }
  return {};
}

RankSet exited_peers(const Snapshot &snapshot, const PendingWait &pending) {
  if (pending.is_met) return {};
  RankSet needed = pending.wait.needs.within(snapshot.ended);
  if (pending.wait.kind == WaitKind::direct) return needed;
  if (pending.wait.kind == WaitKind::connect)
    return lacks_a_server(snapshot, pending.wait) ? pending.missing : RankSet();
  if (pending.wait.kind != WaitKind::join) return {};
  // The start-up may have completed since it was last observed, so an exit counts only after a
  // while.
  RankSet gone;
  for (const Rank rank : pending.missing.within(snapshot.ended).list()) {
    const ReportStore::ExitRecord &exit = snapshot.reports.exits().at(rank);
    const bool has_lasted =
        snapshot.reports.now() - exit.known_at >= timeouts::kStartUpOutlastsExit;
    if (has_lasted && exit.loss != ReportStore::Loss::agent_gone &&
        (exit.is_failure() || needed.contains(rank)))
      gone.add(rank);
  }
  return gone;
}

// A waiting rank might still publish from another thread. So an exited rank is blamed only if it
// failed, or if all running ranks are single-threaded and blocked.
RankSet exited_publishers(const Snapshot &snapshot, const PendingWait &pending) {
  if (pending.wait.kind != WaitKind::any_one) return {};
  const bool all_blocked = snapshot.living.without(snapshot.blocked).empty();
  return pending.missing.within(all_blocked ? snapshot.ended : snapshot.failed);
}

Cause describe_departure(const Snapshot &snapshot, const ReportStore::DepartureRecord &departure) {
  const bool is_early = departure.state == RankState::left;
  Cause cause = describe_end(snapshot, departure.rank, departure.node, departure.status,
                             departure.can_finalize() ? " without finalizing"
                             : is_early               ? " before the other ranks"
                                                      : "");
  cause.rank = departure.rank;
  return cause;
}

Moment moment_of(const Snapshot &snapshot, Rank rank) {
  const ReportStore &reports = snapshot.reports;
  if (const auto *abort = record_of(reports.aborts(), rank))
    return reports.clocks().convert(abort->node, abort->at);
  if (const auto *departure = departure_of(snapshot, rank)) {
    return reports.clocks().convert(departure->node, departure->at);
  }
  const ReportStore::ExitRecord &exit = reports.exits().at(rank);
  return exit.loss == ReportStore::Loss::none ? reports.clocks().convert(exit.node, exit.at)
                                              : Moment{exit.known_at};
}

Cause root_cause(const Snapshot &snapshot, const RankSet &suspects, const RankSet &early) {
  RankSet failures = snapshot.broken;
  failures.add(snapshot.aborted);
  std::optional<std::tuple<int, Time, uint64_t, Rank>> first;
  for (const Rank rank : suspects.list()) {
    const bool has_departed = departure_of(snapshot, rank) != nullptr;
    if (!snapshot.ended.contains(rank) && !failures.contains(rank) && !early.contains(rank))
      continue;
    const bool has_failed =
        failures.contains(rank) || snapshot.failed.contains(rank) || early.contains(rank);
    const bool had_finalized = snapshot.joined.contains(rank) && !has_departed;
    // Equal moments come from one node, so the stamps of their exits can be compared.
    const auto *exit = record_of(snapshot.reports.exits(), rank);
    const std::tuple weight(has_failed      ? 0
                            : had_finalized ? 2
                                            : 1,
                            time_for_blame(snapshot, rank), exit != nullptr ? exit->at : UINT64_MAX,
                            rank);
    first = std::min(first.value_or(weight), weight);
  }
  if (!first) {
    return {str_format("rank {} on {} has left the group", suspects.front(),
                       host_of(snapshot.nodes, suspects.front()))};
  }
  const Rank rank = std::get<3>(*first);
  Cause cause = describe_rank(snapshot, rank);
  cause.rank = rank;
  if (snapshot.aborted.contains(rank)) {
    cause.kind = "abort";
  } else if (snapshot.lost.contains(rank) && departure_of(snapshot, rank) == nullptr) {
    cause.kind = "node";
  }
  cause.text += describe_others(snapshot, rank, suspects.within(failures),
                                failures.empty() ? RankSet() : early);
  return cause;
}

std::string host_of(const step::NodeTable &nodes, Rank rank) {
  NodeId node = 0;
  while (!nodes.roster().at(node).ranks.contains(rank)) ++node;
  return nodes.host(node);
}

std::string named(const RankSet &ranks) {
  return str_format("{} {}", ranks.size() == 1 ? "rank" : "ranks", ranks.text(8));
}

std::string describe_waiting(const RankSet &ranks, Duration age, View call) {
  return str_format("{} {} waited {:g} s in {}", named(ranks), ranks.size() == 1 ? "has" : "have",
                    std::chrono::duration<double>(age).count(), call);
}

}  // namespace muster::health
