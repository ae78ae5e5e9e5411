#include "health/hub_root_cause.hpp"

#include <sys/wait.h>

#include <csignal>

#include "util/wait_status.hpp"

namespace muster::core {
namespace {

using wire::step::WaitKind;

RankSet left_before(const Picture &picture, const wire::step::Wait &round) {
  RankSet finished;
  RankSet gone;
  for (const auto &[rank, rounds] : picture.ledger.departures(round.id.group)) {
    (rounds > round.id.round ? finished : gone).add(rank);
  }
  gone.add(picture.ended.within(round.members).without(finished));
  return gone;
}

std::string host_of(const Registry &registry, Rank rank) {
  NodeId node = 0;
  while (!registry.roster().at(node).ranks.contains(rank)) ++node;
  return registry.host(node);
}

Cause loss_of_node(const Picture &picture, const Ledger::Fate &fate) {
  const std::string host = picture.registry.host(fate.node);
  const RankSet ranks = picture.registry.roster().at(fate.node).ranks.within(picture.lost);
  const std::string who = sprint("{} {}", ranks.size() == 1 ? "rank" : "ranks", ranks.text(8));
  if (fate.loss == Ledger::Loss::node_silent) {
    return {sprint("{}, which has {}, is cut off or down", host, who)};
  }
  return {sprint("the agent on {} is gone, and with it {}", host, who)};
}

}  // namespace

RankSet deserters(const Picture &picture, const Stall &stall) {
  const wire::step::Wait &wait = stall.wait;
  if (stall.is_met && wait.kind != WaitKind::round) return {};
  switch (wait.kind) {
    case WaitKind::round:
      return left_before(picture, wait);
    case WaitKind::one_round:
      // Such a group leaves no record of who finished it, so a rank that ended well may just be
      // ahead of a result that is still on its way.
      return picture.failed.within(wait.members);
    case WaitKind::direct: {
      RankSet gone = wait.needs.within(picture.failed);
      gone.add(wait.members.within(picture.lost));
      return gone;
    }
    case WaitKind::any_one:
      break;
  }
  return {};
}

RankSet finished_peers(const Picture &picture, const Stall &stall) {
  if (stall.is_met || stall.wait.kind != WaitKind::direct) return {};
  return stall.wait.needs.within(picture.ended);
}

// A rank that waits might yet act from another thread. So it takes a failure, or ranks that have no
// other thread, to be sure.
RankSet last_hopes(const Picture &picture, const Stall &stall) {
  if (stall.wait.kind != WaitKind::any_one) return {};
  const bool all_blocked = picture.living.without(picture.blocked).empty();
  return stall.missing.within(all_blocked ? picture.ended : picture.failed);
}

// Libraries raise SIGABRT, and the kernel SIGPIPE, on finding that a peer has gone.
bool is_violent(const Ledger::Fate &fate) {
  const int status = fate.status.value_or(0);
  return fate.loss != Ledger::Loss::none ||
         (WIFSIGNALED(status) && WTERMSIG(status) != SIGABRT && WTERMSIG(status) != SIGPIPE);
}

// A crash makes other ranks fail in turn, and their reports can arrive first. So a violent end
// outranks any other failure, and that a clean exit; among equals the earliest is named.
Cause blame(const Picture &picture, const RankSet &suspects) {
  const std::vector<Rank> ended = suspects.within(picture.ended).list();
  if (ended.empty()) {
    return {sprint("rank {} on {} has left the group", suspects.front(),
                   host_of(picture.registry, suspects.front()))};
  }
  const auto weight = [&](Rank rank) {
    const Ledger::Fate &fate = picture.ledger.fates().at(rank);
    const bool had_its_say = !fate.is_failure() && picture.joined.contains(rank) && !fate.engaged;
    return std::tuple(!is_violent(fate), !fate.is_failure(), had_its_say, fate.order);
  };
  const Rank rank = *std::min_element(ended.begin(), ended.end(),
                                      [&](Rank a, Rank b) { return weight(a) < weight(b); });
  const Ledger::Fate &fate = picture.ledger.fates().at(rank);
  if (fate.loss != Ledger::Loss::none) return loss_of_node(picture, fate);

  View when;
  if (fate.engaged) when = " without finalizing";
  if (!picture.joined.contains(rank)) when = " before joining";
  return {sprint("rank {} on {} {}{}", rank, picture.registry.host(fate.node),
                 fate.status ? describe_status(*fate.status) : "ended", when),
          std::max(exit_code_of(fate.status.value_or(0)), 1), picture.joined.contains(rank)};
}

}  // namespace muster::core
