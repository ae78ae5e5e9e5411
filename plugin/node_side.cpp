#include "plugin/node_side.hpp"

#include <link.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launch/traits.hpp"
#include "launch/user_env.hpp"
#include "plugin/variables.hpp"
#include "util/cgroup.hpp"
#include "util/log.hpp"
#include "util/socket.hpp"
#include "wire/rendezvous.hpp"

namespace muster::plugin {
namespace {

using wire::Rendezvous;

// A task's environment, with accessors for the variables that Slurm sets.
class SlurmVariables : public launch::Environment {
 public:
  std::string need(View name) const {
    const std::optional<std::string> value = get(name);
    if (!value) fail(MUSTER_ERR_SYSTEM, "Slurm has not set {}", name);
    return *value;
  }

  uint32_t number(View name) const { return to_number(need(name), name); }

  static uint32_t to_number(View text, View name) {
    const auto number = parse_number<uint32_t>(text);
    if (!number) fail(MUSTER_ERR_SYSTEM, "Slurm's {} is not a number: {}", name, quote(text));
    return *number;
  }
};

// The environment of a task that will never run, so changes to it are ignored.
class ReadOnlyEnvironment : public SlurmVariables {
 public:
  explicit ReadOnlyEnvironment(char **entries) : entries_(entries) {}

  char **entries() const override { return entries_; }
  void set(const std::string & /*name*/, const std::string & /*value*/) override {}
  void unset(const std::string & /*name*/) override {}

 private:
  char **entries_;
};

class JobEnvironment : public SlurmVariables {
 public:
  explicit JobEnvironment(spank_t spank) : spank_(spank) {}

  char **entries() const override { return spank_item<char **>(spank_, S_JOB_ENV); }

  void set(const std::string &name, const std::string &value) override {
    if (spank_setenv(spank_, name.c_str(), value.c_str(), 1) != ESPANK_SUCCESS) {
      fail(MUSTER_ERR_SYSTEM, "Slurm refuses to set {}", name);
    }
  }

  void unset(const std::string &name) override { spank_unsetenv(spank_, name.c_str()); }

 private:
  spank_t spank_;
};

// Slurm's variables count across heterogeneous components, whereas SPANK's items count within one.
wire::launch::AgentConfig config_for(const SlurmVariables &job, const Rendezvous &rendezvous) {
  wire::launch::AgentConfig config;
  config.secret = rendezvous.secret;
  config.settings = rendezvous.settings;
  // slurmd writes here the address that the launch request came from.
  config.hub = {job.need("SLURM_SRUN_COMM_HOST"), rendezvous.port};
  config.step = str_format("{}.{}", job.number("SLURM_JOB_ID"), job.number("SLURM_STEP_ID"));
  config.node = job.number("SLURM_NODEID");
  config.node_count = job.number("SLURM_STEP_NUM_NODES");
  config.size = job.number("SLURM_STEP_NUM_TASKS");
  config.entry.host = job.need("SLURMD_NODENAME");
  const std::string ranks = job.need("SLURM_GTIDS");
  for (const View rank : split(ranks, ",")) {
    config.entry.ranks.add(SlurmVariables::to_number(rank, "SLURM_GTIDS"));
  }
  config.entry.component_size = config.size;
  config.origin = wire::spawn::Origin::parse(job.get(wire::spawn::kOriginVariable));
  config.allocation = config.origin
                          ? config.origin->allocation
                          : wire::spawn::Allocation{job.get("SLURM_JOB_NODELIST").value_or(""),
                                                    job.get("SLURM_JOB_CPUS_PER_NODE").value_or(""),
                                                    job.get("SLURM_CPU_BIND").has_value()};
  launch::add_user_env(config, job);
  return config;
}

launch::Argv command_of(spank_t spank) {
  int count = 0;
  char **words = nullptr;
  if (spank_get_item(spank, S_JOB_ARGV, &count, &words) != ESPANK_SUCCESS) return {};
  return {words, words + count};
}

std::optional<cpu_set_t> own_cpus() {
  cpu_set_t cpus;
  if (::sched_getaffinity(0, sizeof cpus, &cpus) != 0) return std::nullopt;
  return cpus;
}

// SPANK has no item for Slurm's settings, but a task is a copy of slurmstepd with its plugins.
uint32_t traits_of_proctrack() {
  const auto trait_of = [](dl_phdr_info *object, size_t, void *) -> int {
    const View file = file_name(object->dlpi_name);
    if (file == "proctrack_cgroup.so") return wire::launch::kChildrenGetNoSignals;
    return file == "proctrack_linuxproc.so" ? int{wire::launch::kOrphansGetNoSignals} : 0;
  };
  return static_cast<uint32_t>(::dl_iterate_phdr(trait_of, nullptr));
}

// Nothing under a slurmd that is not root, whose jobs run as its own user.
std::optional<process::User> job_user(spank_t spank) {
  if (::geteuid() != 0) return std::nullopt;
  gid_t *groups = nullptr;
  int count = 0;
  spank_get_item(spank, S_JOB_SUPPLEMENTARY_GIDS, &groups, &count);
  return process::User{spank_item<uid_t>(spank, S_JOB_UID),
                       spank_item<gid_t>(spank, S_JOB_GID),
                       {groups, groups + count}};
}

}  // namespace

void NodeSide::load(spank_t spank) {
  JobEnvironment job(spank);
  ask_pyxis_to_keep_variables(job);
}

// Descriptors made in any later hook would be lost under SlurmdParameters=contain_spank.
void NodeSide::prepare(spank_t spank) noexcept {
  error_ = catch_error([&] {
    JobEnvironment job(spank);
    std::optional<std::string> rendezvous = job.get(kRendezvousVariable);
    if (!rendezvous) return;
    job.unset(kRendezvousVariable);
    by_default_ = job.get(kByDefaultVariable).has_value();
    on_terminal_ = job.get(kPtyVariable).has_value();
    waits_for_children_ = job.get(kWaitsForChildrenVariable).has_value();
    submitted_ = SubmittedVariables(job);
    for (const char *name :
         {kByDefaultVariable, kPtyVariable, kTorchVariable, kWaitsForChildrenVariable})
      job.unset(name);
    if (!is_ordinary_step(spank)) return;
    rendezvous_ = std::move(rendezvous);
    step_cpus_ = own_cpus();
    agent_.emplace();
  });
}

// Slurm forks all tasks before it first calls this hook, and by then has put the first into the
// step's cgroup.
void NodeSide::task_forked() noexcept {
  if (agent_) agent_->allow_start();
}

void NodeSide::prepare_task(spank_t spank) noexcept {
  if (!agent_) return;
  agent_->close_control_socket();
  error_ = catch_error([&] {
    socket_ = local_socket();
    if (spank_item<int>(spank, S_TASK_ID) == 0) start_agent(spank);
  });
}

// The agent inherits the task's cgroup. It must not keep the task's binding, perhaps to one CPU.
void NodeSide::start_agent(spank_t spank) {
  const JobEnvironment job(spank);
  agent_->await_permission_to_start();
  const pid_t agent =
      agent_->start({.rendezvous = rendezvous_.value(),
                     .hub_host = job.get("SLURM_SRUN_COMM_HOST").value_or(""),
                     .host = launch::OwnEnvironment().get("SLURMD_NODENAME").value_or("")},
                    job_user(spank));
  if (step_cpus_) ::sched_setaffinity(agent, sizeof *step_cpus_, &*step_cpus_);
  if (waits_for_children_) leave_task_cgroup(agent);
}

void NodeSide::start_task(spank_t spank) {
  JobEnvironment job(spank);
  if (by_default_) job.unset("SLURM_MPI_TYPE");
  if (!rendezvous_) return;
  if (error_) throw Exception(error_);
  agent_.value().listen();
  agent_->close_agent_sockets();
  submitted_.restore_during(job, [&] {
    if (spank_item<int>(spank, S_TASK_ID) == 0) configure_agent(spank);
    // Unless this is set, enroot's PMI hook takes PMIX_ variables for Slurm's own, and fails to
    // mount Slurm's directory. A nested srun does not inherit it.
    const wire::local::Variable mpi_type{wire::local::Variable::Action::set_if_absent,
                                         "SLURM_MPI_TYPE", "none"};
    launch::set_up_task({agent_->socket_name(), job.number("SLURM_PROCID")}, job, {mpi_type},
                        std::move(socket_));
  });
  agent_->allow_tracing();
}

void NodeSide::configure_agent(spank_t spank) {
  const JobEnvironment job(spank);
  wire::launch::AgentConfig config = config_for(job, Rendezvous::parse(rendezvous_.value()));
  config.entry.component_start =
      job.number("SLURM_PROCID") - spank_item<uint32_t>(spank, S_TASK_GLOBAL_ID);
  config.entry.component_size = spank_item<uint32_t>(spank, S_JOB_TOTAL_TASK_COUNT);
  config.traits = launch::traits_of({command_of(spank), config.size == 1, on_terminal_}, job);
  config.traits |= traits_of_proctrack();
  agent_.value().configure(std::move(config));
}

// Slurm kills the agent as soon as this hook returns for the node's last task, though other nodes
// may run on.
void NodeSide::task_exited(spank_t spank) noexcept {
  if (!agent_) return;
  log_if_fails("report a task's exit", [&] {
    agent_->task_exited(static_cast<uint32_t>(spank_item<int>(spank, S_TASK_ID)),
                        spank_item<int>(spank, S_TASK_EXIT_STATUS));
    if (++exits_ < spank_item<uint32_t>(spank, S_JOB_LOCAL_TASK_COUNT)) return;
    agent_->await_end();
    agent_->reap();
    agent_->clean_up(job_user(spank));
  });
}

void report_missing_plugin(char **environment) {
  ReadOnlyEnvironment job(environment);
  if (::getuid() != job.number("SLURM_JOB_UID") || job.number("SLURM_LOCALID") != 0) return;
  const auto config = config_for(job, Rendezvous::parse(job.need(kRendezvousVariable)));
  launch::AgentProcess agent;
  agent.listen();
  agent.start({.rendezvous = job.need(kRendezvousVariable)});
  agent.configure(config);
  agent.close_agent_sockets();
  launch::renew_pmi_fd({agent.socket_name(), config.entry.ranks.front()}, job);
  for (uint32_t task = 0; task < config.entry.ranks.size(); ++task) {
    agent.task_exited(task, W_EXITCODE(1, 0));
  }
  agent.await_end();
}

}  // namespace muster::plugin
