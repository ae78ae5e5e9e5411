#include "env/frameworks.hpp"

#include "util/limits.hpp"

namespace muster::agent {
namespace {

using Action = wire::local::Variable::Action;
using std::to_string;
using namespace wire::launch;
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

// Lightning takes its ranks from Slurm, unless the job has one of these names.
bool lightning_reads_slurm(const AgentBrief &brief) {
  const auto name = brief.preset("SLURM_JOB_NAME");
  return brief.preset("SLURM_NTASKS") && name != "bash" && name != "interactive";
}

void add_ranks(Variables &variables, Rank rank, const AgentBrief &brief, NodeId anchor) {
  const std::string node = node_rank(brief.node, anchor);
  variables.insert(variables.end(),
                   {{Action::set, "WORLD_SIZE", to_string(brief.size)},
                    {Action::set, "LOCAL_WORLD_SIZE", to_string(brief.entry.ranks.size())},
                    {Action::set, "NODE_RANK", node},
                    {Action::set, "GROUP_RANK", node},
                    {Action::set, "GROUP_WORLD_SIZE", to_string(brief.node_count)}});
  // Lightning may want to start workers itself, but takes LOCAL_RANK to mean that they all run
  // already, and waits for them. With the run id it at least checks WORLD_SIZE first.
  if (brief.size == 1 && !lightning_reads_slurm(brief)) {
    if (brief.has(kMentionsLightning)) return;
    variables.push_back({Action::set_if_absent, "TORCHELASTIC_RUN_ID", brief.step});
  }
  variables.push_back({Action::set, "RANK", to_string(rank)});
  variables.push_back({Action::set, "LOCAL_RANK", local_rank(rank, brief)});
}

// The defaults of torchrun's options. What torchrun calls a node is one torchrun, and so one task.
void add_torchrun(Variables &variables, Rank rank, const AgentBrief &brief, const std::string &host,
                  const std::string &port) {
  const bool runs_alone = brief.has(kTorchrunAlone) || brief.preset("PET_NNODES") == "1" ||
                          brief.preset("PET_STANDALONE").value_or("0") != "0";
  if (runs_alone) return;
  // --standalone goes on with the least number of a range, and the static rendezvous waits for the
  // greatest. So a range is right whichever of the two is run.
  const bool may_run_alone = brief.size > 1 && brief.has(kMentionsStandalone);
  variables.insert(variables.end(), {{Action::set_if_absent, "PET_NNODES",
                                      sprint("{}{}", may_run_alone ? "1:" : "", brief.size)},
                                     {Action::set_if_absent, "PET_NODE_RANK", to_string(rank)},
                                     {Action::set_if_absent, "PET_MASTER_ADDR", host}});
  if (may_run_alone)
    variables.push_back({Action::set_if_absent, "PET_RDZV_CONF", "last_call_timeout=1"});
  // A world that spans steps must agree on a port, and each step reserves another.
  const bool may_span_steps =
      brief.size == 1 || brief.has(kMentionsMasterAddr) || brief.preset("PET_MASTER_ADDR");
  if (!may_span_steps || brief.preset("MASTER_PORT")) {
    variables.push_back({Action::set_if_absent, "PET_MASTER_PORT", port});
  }
}

// gRPC sends whatever is not on its list of exceptions to the proxy, and users list nodes by name.
void add_jax(Variables &variables, const AgentBrief &brief, const std::string &host,
             uint16_t reserved_port) {
  const std::string port = brief.preset("JAX_COORDINATOR_PORT").value_or(to_string(reserved_port));
  variables.push_back(
      {Action::set_if_absent, "JAX_COORDINATOR_ADDRESS", host_and_port(host, port)});
  if (!brief.preset("grpc_proxy") && !brief.preset("https_proxy") && !brief.preset("http_proxy") &&
      !brief.has(kMentionsProxy)) {
    return;
  }
  if (const auto own = brief.preset("no_grpc_proxy")) {
    variables.push_back({Action::amend, "no_grpc_proxy", *own + "," + host});
  } else {
    const auto general = brief.preset("no_proxy");
    variables.push_back(
        {Action::set_if_absent, "no_grpc_proxy", general ? *general + "," + host : host});
  }
}

}  // namespace

std::optional<std::string> contradicting_variable(const AgentBrief &brief) {
  // A rank has one value for the whole step only where that is 0.
  const auto zero_if = [](bool all_equal) { return all_equal ? std::optional(0U) : std::nullopt; };
  const std::array<std::pair<View, std::optional<size_t>>, 9> values{{
      {"WORLD_SIZE", brief.size},
      {"RANK", zero_if(brief.size == 1)},
      {"LOCAL_WORLD_SIZE", brief.entry.ranks.size()},
      {"LOCAL_RANK", zero_if(brief.size == brief.node_count)},
      {"GROUP_WORLD_SIZE", brief.node_count},
      {"NODE_RANK", zero_if(brief.node_count == 1)},
      {"GROUP_RANK", zero_if(brief.node_count == 1)},
      {"PADDLE_TRAINERS_NUM", brief.size},
      {"PADDLE_TRAINER_ID", zero_if(brief.size == 1)},
  }};
  for (const auto &[name, value] : values) {
    const auto preset = brief.preset(name);
    if (preset && (!value || parse_number<size_t>(trim(*preset)) != value)) {
      return sprint("{}={}", name, printable(*preset));
    }
  }
  return std::nullopt;
}

void add_torch(Variables &variables, const TaskPlace &task, const AgentBrief &brief,
               const Bearings &bearings) {
  const wire::step::Meeting &meeting = bearings.meeting;
  const std::string host = master_host(brief, bearings);
  const std::string port = brief.preset("MASTER_PORT").value_or(to_string(meeting.ports.torch));
  const bool has_own_layout = contradicting_variable(brief).has_value();
  if (!has_own_layout) add_ranks(variables, task.rank, brief, meeting.anchor);
  // Such a world may span steps, of which each reserves another port.
  if (!has_own_layout || !brief.preset("MASTER_ADDR")) {
    variables.push_back({Action::set_if_absent, "MASTER_ADDR", host});
    variables.push_back({Action::set_if_absent, "MASTER_PORT", port});
  }
  if (!has_own_layout || brief.has(kRunsTorchrun))
    add_torchrun(variables, task.rank, brief, host, port);
  // All of torchrun's workers would inherit it.
  if (!brief.has(kRunsTorchrun) || task.gpu_count <= 1) {
    variables.push_back({Action::set_if_absent, "MUSTER_DEVICE", to_string(task.device)});
  }
  add_jax(variables, brief, host, meeting.ports.jax);
  add_interfaces(variables, bearings);
}

void add_paddle(Variables &variables, const TaskPlace &task, const AgentBrief &brief,
                const Bearings &bearings, const std::vector<std::string> &endpoints) {
  if (contradicting_variable(brief)) return;
  const Rank rank = task.rank;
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
                    {Action::set_if_absent, "FLAGS_selected_gpus", to_string(task.device)}});
  if (task.gpu_count == 0)
    variables.push_back({Action::set_if_absent, "PADDLE_DISTRI_BACKEND", "gloo"});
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
