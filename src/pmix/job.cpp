#include "pmix/job.hpp"

#include <sched.h>

#include <cstdlib>

#include "pmix/line.hpp"
#include "step/process_mapping.hpp"

namespace muster::pmix {
namespace {

std::string listed(const std::vector<Rank> &numbers) {
  std::vector<std::string> texts;
  texts.reserve(numbers.size());
  for (const Rank number : numbers) texts.push_back(std::to_string(number));
  return join(texts, ",");
}

// libpmix's own encodings of the list of nodes and of the ranks on each.
void add_maps(Infos &job, const wire::Roster &roster) {
  std::vector<std::string> hosts;
  std::vector<std::string> ranks;
  for (const wire::NodeEntry &node : roster) {
    hosts.push_back(node.host);
    ranks.push_back(listed(node.ranks.list()));
  }
  const auto add = [&](const char *key, auto generate, const std::string &list) {
    char *map = nullptr;
    check(generate(list.c_str(), &map), "encode the layout");
    job.add(key, CString(map, std::free).get(), PMIX_REGEX);
  };
  add(PMIX_NODE_MAP, PMIx_generate_regex, join(hosts, ","));
  add(PMIX_PROC_MAP, PMIx_generate_ppn, join(ranks, ";"));
}

// An application is a heterogeneous component.
void add_applications(Infos &job, const step::Layout &layout) {
  uint32_t count = 0;
  for (Rank first = 0; first < layout.size(); ++count) {
    const uint32_t size = layout.roster()[layout.node_of(first)].component_size;
    Infos application;
    application.add(PMIX_APPNUM, count).add(PMIX_APP_SIZE, size).add_rank(PMIX_APPLDR, first);
    job.add_array(PMIX_APP_INFO_ARRAY, application);
    first += std::max(size, 1U);
  }
  job.add(PMIX_JOB_NUM_APPS, count);
}

// Which CPUs a task may use, from which Open MPI works out the caches and sockets that ranks share.
void add_locality(Infos &process, pid_t pid) {
  cpu_set_t mask;
  if (pid == 0 || ::sched_getaffinity(pid, sizeof mask, &mask) != 0) return;
  RankSet cpus;
  for (Rank cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) cpus.add(cpu);
  }
  const std::string text = "hwloc:" + cpus.text();
  process.add(PMIX_CPUSET, text);

  // libpmix has no call, common to its releases, that frees this.
  pmix_cpuset_t parsed{};
  char *locality = nullptr;
  if (PMIx_Parse_cpuset_string(text.c_str(), &parsed) == PMIX_SUCCESS &&
      PMIx_server_generate_locality_string(&parsed, &locality) == PMIX_SUCCESS &&
      locality != nullptr) {
    process.add(PMIX_LOCALITY_STRING, CString(locality, std::free).get(), PMIX_STRING);
  }
}

// Given these for any rank, libpmix derives them for none.
void add_processes(Infos &job, const step::Layout &layout) {
  for (NodeId node = 0; node < layout.roster().size(); ++node) {
    const wire::NodeEntry &entry = layout.roster()[node];
    uint16_t local = 0;
    for (const Rank rank : entry.ranks.list()) {
      Infos process;
      process.add_rank(PMIX_RANK, rank)
          .add_rank(PMIX_GLOBAL_RANK, rank)
          .add_rank(PMIX_APP_RANK, rank - entry.component_start)
          .add(PMIX_APPNUM, layout.component_of(node))
          .add(PMIX_LOCAL_RANK, &local, PMIX_UINT16)
          .add(PMIX_NODE_RANK, &local, PMIX_UINT16)
          .add(PMIX_NODEID, node);
      if (node == host->config.node) add_locality(process, host->config.pids.at(local));
      job.add_array(PMIX_PROC_DATA, process);
      ++local;
    }
  }
}

void register_job(const step::Layout &layout) {
  const RankSet &local = layout.roster().at(host->config.node).ranks;
  const auto local_size = static_cast<uint32_t>(local.size());
  Infos job;
  job.add(PMIX_JOBID, host->config.step)
      .add(PMIX_JOB_SIZE, layout.size())
      .add(PMIX_UNIV_SIZE, layout.size())
      .add(PMIX_MAX_PROCS, layout.size())
      .add_rank(PMIX_NPROC_OFFSET, 0)
      .add(PMIX_NUM_NODES, static_cast<uint32_t>(layout.roster().size()))
      .add(PMIX_LOCAL_SIZE, local_size)
      .add(PMIX_NODE_SIZE, local_size)
      .add_rank(PMIX_LOCALLDR, local.front())
      .add(PMIX_LOCAL_PEERS, listed(local.list()));
  if (const auto mapping = step::process_mapping(layout, SIZE_MAX)) {
    job.add(PMIX_ANL_MAP, *mapping);
  }
  add_maps(job, layout.roster());
  add_applications(job, layout);
  add_processes(job, layout);

  const pmix_proc_t everyone = proc_of(host->nspace, PMIX_RANK_WILDCARD);
  check(PMIx_server_register_nspace(everyone.nspace, static_cast<int>(local_size), job.data(),
                                    job.size(), nullptr, nullptr),
        "register the step");
  for (const Rank rank : local.list()) {
    const pmix_proc_t client = proc_of(host->nspace, rank);
    check(PMIx_server_register_client(&client, ::geteuid(), ::getegid(), nullptr, nullptr, nullptr),
          "register a rank");
  }
}

// The only place that libpmix gives its port is in the environment meant for a client.
Address listening_address(Rank rank) {
  const pmix_proc_t client = proc_of(host->nspace, rank);
  char **variables = nullptr;
  check(PMIx_server_setup_fork(&client, &variables), "say where it listens");
  for (; *variables != nullptr; ++variables) {
    const View variable = *variables;
    const auto port = parse_number<uint16_t>(variable.substr(variable.rfind(':') + 1));
    if (variable.starts_with("PMIX_SERVER_URI") && port) return {"127.0.0.1", *port};
  }
  fail(MUSTER_ERR_SYSTEM, "libpmix does not say where it listens");
}

// This process starts with an empty environment.
void configure_libraries() {
  // Clients are told the same. Any other store needs files that a container would not see.
  ::setenv("PMIX_MCA_gds", "hash", 1);
  ::setenv("PMIX_MCA_psec", "native", 1);
  // Locality needs only the CPUs and caches in sysfs. Probing devices is most of libpmix's start.
  ::setenv("HWLOC_PLUGINS_PATH", "/nonexistent", 1);
  ::setenv("HWLOC_COMPONENTS", "-x86,-linuxio", 1);
}

}  // namespace

void check_namespace(const pmix_proc_t &proc) {
  if (host->nspace != proc.nspace) fail(MUSTER_ERR_NOT_FOUND, "that is another step's namespace");
}

RankSet members_of(std::span<const pmix_proc_t> procs) {
  RankSet members;
  for (const pmix_proc_t &proc : procs) {
    check_namespace(proc);
    if (proc.rank == PMIX_RANK_WILDCARD) {
      members.add(RankSet::below(host->config.size));
    } else if (proc.rank == PMIX_RANK_LOCAL_PEERS || proc.rank == PMIX_RANK_LOCAL_NODE) {
      members.add(host->config.roster.at(host->config.node).ranks);
    } else if (proc.rank < host->config.size) {
      members.add(proc.rank);
    } else {
      fail(MUSTER_ERR_ARGUMENT, "there is no rank {}", proc.rank);
    }
  }
  return members;
}

Address start_server(pmix_server_module_t &module, const step::Layout &layout) {
  const wire::NodeEntry &here = layout.roster().at(host->config.node);
  configure_libraries();
  Infos options;
  options.add(PMIX_SERVER_NSPACE, wire::pmix::kServerNamespace, PMIX_STRING)
      .add_rank(PMIX_SERVER_RANK, host->config.node)
      .add(PMIX_HOSTNAME, here.host)
      .add(PMIX_NODEID, host->config.node);
  check(PMIx_server_init(&module, options.data(), options.size()), "start");
  register_job(layout);
  return listening_address(here.ranks.front());
}

}  // namespace muster::pmix
