#include "env/frameworks.hpp"

#include "util/limits.hpp"

namespace muster::env {
namespace {

using Action = wire::local::Variable::Action;
using std::to_string;
using namespace wire::launch;
using wire::local::Variables;

// Linux refuses to run a program with a variable of 128 KiB.
constexpr size_t kLongestValue = 127 * limits::kKiB;

std::string local_rank(Rank rank, const AgentConfig &config) {
  return to_string(config.entry.ranks.within(RankSet::below(rank)).size());
}

// Scripts expect rank 0 on node 0, which under --distribution=arbitrary is not Slurm's node 0.
std::string node_rank(NodeId node, NodeId master) {
  return to_string(node == master ? 0 : node < master ? node + 1 : node);
}

std::string master_host(const AgentConfig &config, const netselect::NodeNetwork &network) {
  return config.user_value("MASTER_ADDR").value_or(network.selection.host);
}

std::string host_and_port(const std::string &host, const std::string &port) {
  return is_v6(host) ? str_format("[{}]:{}", host, port) : str_format("{}:{}", host, port);
}

void add_interfaces(Variables &variables, const netselect::NodeNetwork &network) {
  if (!network.gloo_interface.empty()) {
    variables.push_back({Action::set_if_absent, "GLOO_SOCKET_IFNAME", network.gloo_interface});
  }
  if (network.nccl_interface.empty()) return;
  // Without "=", eth1 would match eth10.
  variables.push_back({Action::set_if_absent, "NCCL_SOCKET_IFNAME", "=" + network.nccl_interface});
  if (is_v6(network.host)) {
    variables.push_back({Action::set_if_absent, "NCCL_SOCKET_FAMILY", "AF_INET6"});
  }
}

// Lightning takes its ranks from Slurm, unless the job has one of these names.
bool lightning_reads_slurm(const AgentConfig &config) {
  const auto name = config.user_value("SLURM_JOB_NAME");
  return config.user_value("SLURM_NTASKS") && name != "bash" && name != "interactive";
}

void add_ranks(Variables &variables, Rank rank, const AgentConfig &config, NodeId master) {
  const std::string node = node_rank(config.node, master);
  variables.insert(variables.end(),
                   {{Action::set, "WORLD_SIZE", to_string(config.size)},
                    {Action::set, "LOCAL_WORLD_SIZE", to_string(config.entry.ranks.size())},
                    {Action::set, "NODE_RANK", node},
                    {Action::set, "GROUP_RANK", node},
                    {Action::set, "GROUP_WORLD_SIZE", to_string(config.node_count)}});
  // Lightning may want to start its own workers, but if LOCAL_RANK is set it assumes that they are
  // already running, and waits for them. With TORCHELASTIC_RUN_ID set, it at least checks
  // WORLD_SIZE first.
  if (config.size == 1 && !lightning_reads_slurm(config)) {
    if (config.has(kMentionsLightning)) return;
    variables.push_back({Action::set_if_absent, "TORCHELASTIC_RUN_ID", config.step});
  }
  variables.push_back({Action::set, "RANK", to_string(rank)});
  variables.push_back({Action::set, "LOCAL_RANK", local_rank(rank, config)});
}

// The defaults of torchrun's options. What torchrun calls a node is one torchrun, and so one task.
void add_torchrun(Variables &variables, Rank rank, const AgentConfig &config,
                  const std::string &host, const std::string &port) {
  const bool runs_alone = config.has(kTorchrunAlone) || config.user_value("PET_NNODES") == "1" ||
                          config.user_value("PET_STANDALONE").value_or("0") != "0";
  if (runs_alone) return;
  // For a range MIN:MAX of nodes, --standalone proceeds with MIN, and the default rendezvous waits
  // for MAX. So a range is right for both, and --standalone may be where muster cannot see it.
  const bool needs_exact_count =
      config.has(kNeedsExactNodeCount) || config.user_value("PET_RDZV_BACKEND");
  const bool is_range = config.size > 1 && (config.has(kMentionsStandalone) || !needs_exact_count);
  variables.insert(variables.end(), {{Action::set_if_absent, "PET_NNODES",
                                      str_format("{}{}", is_range ? "1:" : "", config.size)},
                                     {Action::set_if_absent, "PET_NODE_RANK", to_string(rank)},
                                     {Action::set_if_absent, "PET_MASTER_ADDR", host}});
  // --standalone first waits 30 s for more nodes. So does an elastic job, which needs that time.
  if (is_range && config.has(kMentionsStandalone)) {
    variables.push_back({Action::set_if_absent, "PET_RDZV_CONF", "last_call_timeout=1"});
  }
  // A world that spans several steps must agree on a port, but each step reserves a different one.
  const bool may_span_steps =
      config.size == 1 || config.has(kMentionsMasterAddr) || config.user_value("PET_MASTER_ADDR");
  if (!may_span_steps || config.user_value("MASTER_PORT")) {
    variables.push_back({Action::set_if_absent, "PET_MASTER_PORT", port});
  }
}

// gRPC uses the proxy for every host that is not in no_grpc_proxy or no_proxy. Users list nodes
// there by name, so the coordinator's address must be added.
void add_jax(Variables &variables, const AgentConfig &config, const std::string &host,
             uint16_t reserved_port) {
  const std::string port =
      config.user_value("JAX_COORDINATOR_PORT").value_or(to_string(reserved_port));
  variables.push_back(
      {Action::set_if_absent, "JAX_COORDINATOR_ADDRESS", host_and_port(host, port)});
  if (!config.user_value("grpc_proxy") && !config.user_value("https_proxy") &&
      !config.user_value("http_proxy") && !config.has(kMentionsProxy)) {
    return;
  }
  if (const auto own = config.user_value("no_grpc_proxy")) {
    variables.push_back({Action::amend, "no_grpc_proxy", *own + "," + host});
  } else {
    const auto general = config.user_value("no_proxy");
    variables.push_back(
        {Action::set_if_absent, "no_grpc_proxy", general ? *general + "," + host : host});
  }
}

}  // namespace

std::optional<std::string> contradicting_variable(const AgentConfig &config) {
  // The user's value is the same for all tasks, so a rank variable can be right only if it is 0 on
  // every task.
  const auto zero_if = [](bool all_equal) { return all_equal ? std::optional(0U) : std::nullopt; };
  const std::array<std::pair<View, std::optional<size_t>>, 9> values{{
      {"WORLD_SIZE", config.size},
      {"RANK", zero_if(config.size == 1)},
      {"LOCAL_WORLD_SIZE", config.entry.ranks.size()},
      {"LOCAL_RANK", zero_if(config.size == config.node_count)},
      {"GROUP_WORLD_SIZE", config.node_count},
      {"NODE_RANK", zero_if(config.node_count == 1)},
      {"GROUP_RANK", zero_if(config.node_count == 1)},
      {"PADDLE_TRAINERS_NUM", config.size},
      {"PADDLE_TRAINER_ID", zero_if(config.size == 1)},
  }};
  for (const auto &[name, value] : values) {
    const auto user_value = config.user_value(name);
    if (user_value && (!value || parse_number<size_t>(trim(*user_value)) != value)) {
      return str_format("{}={}", name, printable(*user_value));
    }
  }
  return std::nullopt;
}

void add_torch(Variables &variables, const TaskPlace &task, const AgentConfig &config,
               const netselect::NodeNetwork &network) {
  const netselect::Selection &selection = network.selection;
  const std::string host = master_host(config, network);
  const std::string port =
      config.user_value("MASTER_PORT").value_or(to_string(selection.ports.torch));
  const bool has_own_layout = contradicting_variable(config).has_value();
  if (!has_own_layout) add_ranks(variables, task.rank, config, selection.master);
  // A world with the user's own ranks and MASTER_ADDR may span several steps, and each step
  // reserves a different port.
  if (!has_own_layout || !config.user_value("MASTER_ADDR")) {
    variables.push_back({Action::set_if_absent, "MASTER_ADDR", host});
    variables.push_back({Action::set_if_absent, "MASTER_PORT", port});
  }
  if (!has_own_layout || config.has(kRunsTorchrun))
    add_torchrun(variables, task.rank, config, host, port);
  // Under torchrun, all of a task's workers would inherit the same MUSTER_DEVICE.
  if (!config.has(kRunsTorchrun) || task.gpu_count <= 1) {
    variables.push_back({Action::set_if_absent, "MUSTER_DEVICE", to_string(task.device)});
  }
  add_jax(variables, config, host, selection.ports.jax);
  add_interfaces(variables, network);
}

void add_paddle(Variables &variables, const TaskPlace &task, const AgentConfig &config,
                const netselect::NodeNetwork &network, const std::vector<std::string> &endpoints) {
  if (contradicting_variable(config)) return;
  const Rank rank = task.rank;
  const std::string master = host_and_port(
      master_host(config, network),
      config.user_value("MASTER_PORT").value_or(to_string(network.selection.ports.paddle)));
  variables.insert(variables.end(),
                   {{Action::set, "PADDLE_TRAINER_ID", to_string(rank)},
                    {Action::set, "PADDLE_TRAINERS_NUM", to_string(config.size)},
                    {Action::set, "PADDLE_GLOBAL_RANK", to_string(rank)},
                    {Action::set, "PADDLE_GLOBAL_SIZE", to_string(config.size)},
                    {Action::set, "PADDLE_RANK_IN_NODE", local_rank(rank, config)},
                    {Action::set, "PADDLE_LOCAL_RANK", local_rank(rank, config)},
                    {Action::set, "PADDLE_LOCAL_SIZE", to_string(config.entry.ranks.size())},
                    {Action::set, "PADDLE_NNODES", to_string(config.node_count)},
                    {Action::set_if_absent, "PADDLE_MASTER", master},
                    {Action::set, "PADDLE_CURRENT_ENDPOINT", endpoints.at(rank)},
                    {Action::set_if_absent, "FLAGS_selected_gpus", to_string(task.device)}});
  if (task.gpu_count == 0)
    variables.push_back({Action::set_if_absent, "PADDLE_DISTRI_BACKEND", "gloo"});
  if (std::string all = join(endpoints, ","); all.size() <= kLongestValue) {
    variables.push_back({Action::set, "PADDLE_TRAINER_ENDPOINTS", std::move(all)});
  }
}

void add_vw(Variables &variables, Rank rank, const AgentConfig &config, uint16_t port) {
  variables.push_back(
      {Action::set, "MUSTER_VW_ARGS",
       str_format(
           "--span_server 127.0.0.1 --span_server_port {} --unique_id 1 --total {} --node {}", port,
           config.size, rank)});
}

}  // namespace muster::env
