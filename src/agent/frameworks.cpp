#include "agent/frameworks.hpp"

#include "base/limits.hpp"

namespace muster::agent {
namespace {

using Action = wire::local::Variable::Action;
using std::to_string;
using wire::launch::AgentBrief;
using wire::local::Variables;

// Linux refuses to run a program with a variable of 128 KiB.
constexpr size_t kLongestValue = 127 * limits::kKiB;

std::string local_rank(Rank rank, const AgentBrief &brief) {
  return to_string(brief.entry.ranks.within(RankSet::below(rank)).size());
}

// Scripts expect rank 0 on node 0, which under --distribution=arbitrary is not Slurm's node 0.
std::string node_rank(NodeId node, NodeId anchor) {
  return to_string(node == anchor ? 0 : node < anchor ? node + 1 : node);
}

std::string master_host(const AgentBrief &brief, const Bearings &bearings) {
  return brief.preset("MASTER_ADDR").value_or(bearings.meeting.host);
}

std::string host_and_port(const std::string &host, const std::string &port) {
  return is_v6(host) ? sprint("[{}]:{}", host, port) : sprint("{}:{}", host, port);
}

void add_interfaces(Variables &variables, const Bearings &bearings) {
  if (!bearings.gloo_interface.empty()) {
    variables.push_back({Action::set_if_absent, "GLOO_SOCKET_IFNAME", bearings.gloo_interface});
  }
  if (bearings.nccl_interface.empty()) return;
  // Without "=", eth1 would match eth10.
  variables.push_back({Action::set_if_absent, "NCCL_SOCKET_IFNAME", "=" + bearings.nccl_interface});
  if (is_v6(bearings.host)) {
    variables.push_back({Action::set_if_absent, "NCCL_SOCKET_FAMILY", "AF_INET6"});
  }
}

}  // namespace

void add_torch(Variables &variables, Rank rank, const AgentBrief &brief, const Bearings &bearings) {
  const wire::step::Meeting &meeting = bearings.meeting;
  const std::string node = node_rank(brief.node, meeting.anchor);
  const std::string host = master_host(brief, bearings);
  const std::string port = brief.preset("MASTER_PORT").value_or(to_string(meeting.ports.torch));
  const std::string jax_port =
      brief.preset("JAX_COORDINATOR_PORT").value_or(to_string(meeting.ports.jax));
  variables.insert(
      variables.end(),
      {{Action::set, "RANK", to_string(rank)},
       {Action::set, "WORLD_SIZE", to_string(brief.size)},
       {Action::set, "LOCAL_WORLD_SIZE", to_string(brief.entry.ranks.size())},
       {Action::set, "NODE_RANK", node},
       {Action::set, "GROUP_RANK", node},
       {Action::set, "GROUP_WORLD_SIZE", to_string(brief.node_count)},
       {Action::set_modulo_gpus, "MUSTER_DEVICE", local_rank(rank, brief)},
       {Action::set_if_absent, "MASTER_ADDR", host},
       {Action::set_if_absent, "MASTER_PORT", port},
       // What torchrun calls a node is one torchrun, and so one task.
       {Action::set_if_absent, "PET_NNODES", to_string(brief.size)},
       {Action::set_if_absent, "PET_NODE_RANK", to_string(rank)},
       {Action::set_if_absent, "PET_MASTER_ADDR", host},
       {Action::set_if_absent, "PET_MASTER_PORT", port},
       {Action::set_if_absent, "JAX_COORDINATOR_ADDRESS", host_and_port(host, jax_port)}});
  // To Lightning, LOCAL_RANK means that a launcher has started all the workers. A lone task that
  // asks it for two would wait for the second for ever.
  if (brief.size > 1) variables.push_back({Action::set, "LOCAL_RANK", local_rank(rank, brief)});
  add_interfaces(variables, bearings);
}

void add_paddle(Variables &variables, Rank rank, const AgentBrief &brief, const Bearings &bearings,
                const std::vector<std::string> &endpoints) {
  const std::string master =
      host_and_port(master_host(brief, bearings),
                    brief.preset("MASTER_PORT").value_or(to_string(bearings.meeting.ports.paddle)));
  variables.insert(variables.end(),
                   {{Action::set, "PADDLE_TRAINER_ID", to_string(rank)},
                    {Action::set, "PADDLE_TRAINERS_NUM", to_string(brief.size)},
                    {Action::set, "PADDLE_GLOBAL_RANK", to_string(rank)},
                    {Action::set, "PADDLE_GLOBAL_SIZE", to_string(brief.size)},
                    {Action::set, "PADDLE_RANK_IN_NODE", local_rank(rank, brief)},
                    {Action::set, "PADDLE_LOCAL_RANK", local_rank(rank, brief)},
                    {Action::set, "PADDLE_LOCAL_SIZE", to_string(brief.entry.ranks.size())},
                    {Action::set, "PADDLE_NNODES", to_string(brief.node_count)},
                    {Action::set_if_absent, "PADDLE_MASTER", master},
                    {Action::set, "PADDLE_CURRENT_ENDPOINT", endpoints.at(rank)},
                    {Action::set_modulo_gpus, "FLAGS_selected_gpus", local_rank(rank, brief)},
                    {Action::set_without_gpus, "PADDLE_DISTRI_BACKEND", "gloo"}});
  if (std::string all = join(endpoints, ","); all.size() <= kLongestValue) {
    variables.push_back({Action::set, "PADDLE_TRAINER_ENDPOINTS", std::move(all)});
  }
}

void add_vw(Variables &variables, Rank rank, const AgentBrief &brief, uint16_t port) {
  variables.push_back(
      {Action::set, "MUSTER_VW_ARGS",
       sprint("--span_server 127.0.0.1 --span_server_port {} --unique_id 1 --total {} --node {}",
              port, brief.size, rank)});
}

}  // namespace muster::agent
