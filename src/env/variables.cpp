#include "env/variables.hpp"

#include "proto/pmix/messages.hpp"

namespace muster::env {
namespace {

using Action = wire::local::Variable::Action;
using std::to_string;
using wire::local::Variables;

// A client of PMI_FD needs PMI_SIZE, from which Hugging Face Accelerate concludes that the tasks
// are one world. A client of PMI_PORT asks for the size instead.
Variables pmi_variables(Rank rank, uint32_t size, std::optional<uint16_t> port) {
  if (!port)
    return {{Action::set_to_connection, "PMI_FD"}, {Action::set, "PMI_SIZE", to_string(size)}};
  return {{Action::unset_prefix, "PMI_FD="},
          {Action::unset_prefix, "PMI_SIZE="},
          {Action::set, "PMI_PORT", str_format("127.0.0.1:{}", *port)},
          {Action::set, "PMI_ID", to_string(rank)}};
}

// doc/pmix.md explains each.
void add_pmix(Variables &variables, Rank rank, const wire::launch::AgentConfig &config,
              const Servers &servers) {
  const bool has_store = !servers.pmix_store.empty();
  variables.insert(variables.end(),
                   {// If the site's MpiDefault is pmix, Slurm's own server has set these three.
                    {Action::unset_prefix, "PMIX_SERVER_"},
                    {Action::unset_prefix, "PMIX_DSTORE_"},
                    {Action::unset_prefix, "PMIX_SYSTEM_TMPDIR="},
                    {Action::set, "PMIX_NAMESPACE", pmix::namespace_of(config.world_name())},
                    {Action::set, "PMIX_RANK", to_string(rank)},
                    {Action::set, "PMIX_HOSTNAME", config.entry.host},
                    {Action::set, "PMIX_VERSION", "4.2.0"},
                    {Action::set, "PMIX_SECURITY_MODE", "native"},
                    {Action::set, "PMIX_GDS_MODULE", has_store ? "ds21,hash" : "hash"},
                    {Action::set, "PMIX_BFROP_BUFFER_TYPE", "PMIX_BFROP_BUFFER_NON_DESC"}});
  if (has_store) variables.push_back({Action::set, "PMIX_DSTORE_21_BASE_PATH", servers.pmix_store});
  const std::string address = str_format("{}.{};tcp4://127.0.0.1:{}", pmix::kServerNamespace,
                                         config.node, servers.pmix_port);
  // A client reads the variable of the newest PMIx release that it knows. One of release 2.0 is
  // then told that it is too old.
  for (const View release : {"41", "4", "3", "21", "2"}) {
    variables.push_back({Action::set, str_format("PMIX_SERVER_URI{}", release), address});
  }
}

}  // namespace

Variables mpi_variables(Rank rank, const wire::launch::AgentConfig &config,
                        const Servers &servers) {
  Variables variables = pmi_variables(rank, config.size, servers.pmi_port);
  // MPICH 5 aborts on finding both PMI and PMIx, unless it is told which to use.
  variables.push_back({Action::set_if_absent, "MPIR_CVAR_PMI_VERSION", "1"});
  // Intel MPI would guess the layout from Slurm's variables, wrongly if it is uneven.
  variables.push_back({Action::set_if_absent, "I_MPI_NODEMAP_ALGORITHM", "pmi_process_mapping"});
  add_pmix(variables, rank, config, servers);
  return variables;
}

Variables variables_for(Rank rank, const wire::launch::AgentConfig &config,
                        const Servers &servers) {
  const RankSet &local = config.entry.ranks;
  Variables variables = mpi_variables(rank, config, servers);
  variables.insert(
      variables.end(),
      {{Action::set, wire::local::kAgentVariable, config.socket_name},
       {Action::set, wire::local::kRankVariable, to_string(rank)},
       {Action::set, wire::local::kContactVariable, str_format("{}/{}", config.socket_name, rank)},
       {Action::set, "MUSTER_SIZE", to_string(config.size)},
       {Action::set, "MUSTER_LOCAL_RANK", to_string(local.within(RankSet::below(rank)).size())},
       {Action::set, "MUSTER_LOCAL_SIZE", to_string(local.size())},
       {Action::set, "MUSTER_NODE", to_string(config.node)},
       {Action::set, "MUSTER_NODE_COUNT", to_string(config.node_count)},
       {Action::set, "PMI_RANK", to_string(rank)},
       {Action::set, "PMI_JOBID", config.step}});
  if (config.origin) variables.push_back({Action::set, "PMI_SPAWNED", "1"});
  return variables;
}

}  // namespace muster::env
