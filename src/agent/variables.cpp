#include "agent/variables.hpp"

namespace muster::agent {

wire::local::Variables variables_for(Rank rank, const wire::launch::AgentBrief &brief) {
  using Action = wire::local::Variable::Action;
  using std::to_string;
  const RankSet &local = brief.entry.ranks;
  return {
      {Action::set, wire::local::kAgentVariable, brief.socket_name},
      {Action::set, wire::local::kRankVariable, to_string(rank)},
      {Action::set, "MUSTER_SIZE", to_string(brief.size)},
      {Action::set, "MUSTER_LOCAL_RANK", to_string(local.within(RankSet::below(rank)).size())},
      {Action::set, "MUSTER_LOCAL_SIZE", to_string(local.size())},
      {Action::set, "MUSTER_NODE", to_string(brief.node)},
      {Action::set, "MUSTER_NODE_COUNT", to_string(brief.node_count)},
      {Action::set, "PMI_RANK", to_string(rank)},
      {Action::set, "PMI_SIZE", to_string(brief.size)},
      {Action::set, "PMI_JOBID", brief.step},
  };
}

}  // namespace muster::agent
