#include "health/hub_hangs.hpp"

namespace muster::health {

using wire::stacks::Group;

// The rest is the largest group that waits. If two are as large, neither is to blame.
Cause describe_hang(const Snapshot &snapshot, const StackGroups &groups, Duration age) {
  const auto waits = [&](const Group &group) {
    return !group.stack.call.empty() && !group.ranks.within(snapshot.in_library).empty();
  };
  const auto rest = std::find_if(groups.begin(), groups.end(), waits);
  const auto rival = rest == groups.end() ? rest : std::find_if(rest + 1, groups.end(), waits);
  const bool has_rest =
      rest != groups.end() && (rival == groups.end() || rival->process_count < rest->process_count);
  const RankSet &waiting = has_rest ? rest->ranks : snapshot.in_library;
  const std::string &call = has_rest ? rest->stack.call : snapshot.library_waits.at(0).wait.name;
  Cause cause{.text = describe_waiting(waiting, age, call), .kind = "timeout"};
  if (!has_rest) return cause;

  RankSet others;
  for (const Group &group : groups) {
    if (&group != &*rest) others.add(group.ranks);
  }
  const bool have_ended = others.empty();
  if (have_ended) others = snapshot.ended;
  if (others.empty()) return cause;
  const Rank first = others.front();
  others.remove(first);
  cause.rank = first;
  cause.text = str_format("rank {} on {}{} {}: {}", first, host_of(snapshot.nodes, first),
                          others.empty() ? "" : " and " + named(others),
                          have_ended       ? "ended"
                          : others.empty() ? "is not with the rest"
                                           : "are not with the rest",
                          cause.text);
  return cause;
}

const Group *find_dependent(const RankSet &survivors, const StackGroups &groups) {
  const Group *finalizing = nullptr;
  for (const Group &group : groups) {
    if (group.ranks.within(survivors).empty()) continue;
    if (group.stack.call == "MPI_Finalize" && group.stack.finalizes_at_exit) {
      finalizing = &group;
    } else if (!group.stack.finalizes_at_exit || !group.stack.call.empty()) {
      return &group;
    }
  }
  return finalizing;
}

bool are_all_in_calls(const RankSet &ranks, const StackGroups &groups) {
  return std::none_of(groups.begin(), groups.end(), [&](const Group &group) {
    return group.stack.call.empty() && !group.ranks.within(ranks).empty();
  });
}

}  // namespace muster::health
