#include "plugin/srun_side.hpp"

#include <slurm/slurm.h>
#include <unistd.h>

#include "launch/task_setup.hpp"
#include "plugin/variables.hpp"
#include "wire/rendezvous.hpp"

// srun's own source for SrunPortRange. It is in no public header, but the public way to the setting
// is to ask slurmctld for the whole configuration.
extern "C" uint16_t *slurm_get_srun_port_range();

namespace muster::plugin {
namespace {

// Where sbatch and salloc leave their --muster for the sruns in the job.
constexpr const char *kJobOptionVariable = "SLURM_SPANK__SLURM_SPANK_OPTION_muster_muster";

// A site's firewall lets nodes reach srun on these ports only.
PortRange srun_port_range() {
  const uint16_t *range = slurm_get_srun_port_range();
  return range == nullptr ? PortRange() : PortRange{range[0], range[1]};
}

// By now srun has set this to the step's own nodes.
std::vector<std::string> step_hosts() {
  const char *list = std::getenv("SLURM_NODELIST");
  const auto remaining = slurm_hostlist_create(list == nullptr ? "" : list);
  std::vector<std::string> hosts;
  if (remaining == nullptr) return hosts;
  while (char *host = slurm_hostlist_shift(remaining)) {
    hosts.emplace_back(host);
    std::free(host);
  }
  slurm_hostlist_destroy(remaining);
  return hosts;
}

}  // namespace

// The arguments are only kept: a mistake in them must not trouble a step that has no use for
// muster.
void SrunSide::load(std::span<char *const> plugstack_arguments) {
  srun_ = ::getpid();
  for (const char *argument : plugstack_arguments)
    plugstack_settings_ += str_format("{} ", argument);
  launch::OwnEnvironment environment;
  for (const char *name : {kRendezvousVariable, kByDefaultVariable, kPtyVariable, kTorchVariable,
                           kWaitsForChildrenVariable}) {
    environment.unset(name);
  }
  launch::forget_outer_step(environment);
  if (spank_context() != S_CTX_LOCAL) return;
  report_files_.take_from(environment);
  origin_ = wire::spawn::Origin::parse(environment.get(wire::spawn::kOriginVariable));
  options_.read_environment();
}

bool SrunSide::is_named() const {
  return has_option_ || options_.mpi == "muster" || (job_has_option_ && options_.mpi != "none");
}

// Later sources win.
Settings SrunSide::settings() const {
  if (origin_) return Settings::from(origin_->settings);
  Settings settings;
  // A site's default does not say that the step's tasks are one world.
  if (!is_named()) settings.apply("env=none,pmi=port", "MpiDefault");
  settings.apply(plugstack_settings_, "muster's line in plugstack.conf");
  // `muster retry` needs a failed step to end, and needs --no-kill to outlast a node.
  if ((options_.no_kill || options_.survives_bad_exit) && !report_files_.is_under_retry()) {
    settings.on_failure = Settings::OnFailure::carry_on;
  }
  // Slurm ignores a value that makes no sense, so a job that never asked for muster may have one.
  const Error bad_fanout = catch_error([&] { settings.apply_pmi_fanout(); });
  if (bad_fanout && is_named()) throw Exception(bad_fanout);
  settings.apply_muster_options();
  for (const std::string &pairs : option_settings_) settings.apply(pairs, "--muster");
  return settings;
}

// Slurm passes an inherited option as the variable's own string, and one without an argument as
// "(null)".
void SrunSide::option_given(const char *settings) {
  const bool is_inherited = settings != nullptr && settings == std::getenv(kJobOptionVariable);
  (is_inherited ? job_has_option_ : has_option_) = true;
  if (settings != nullptr && View(settings) != "(null)") option_settings_.emplace_back(settings);
}

// Depending on the release, this comes before or after options_done().
void SrunSide::mpi_plugin_chosen() {
  is_mpi_plugin_ = true;
  read_command_line();
  arm();
}

void SrunSide::options_done() {
  if (spank_context() == S_CTX_LOCAL) {
    read_command_line();
    if (is_mpi_plugin_ || (is_named() && (has_option_ || job_has_option_))) arm();
  } else if (is_named()) {
    // sbatch and salloc refuse a mistake now, not after the job has queued.
    settings();
  }
}

void SrunSide::read_command_line() {
  if (!std::exchange(has_read_command_line_, true)) options_.read_command_line();
}

// Only a variable set this early reaches every component of a heterogeneous step. There is one call
// for each component, and all get the settings of the last.
void SrunSide::arm() {
  const Settings step_settings = settings();
  step_settings.check_port_count();
  if (is_named()) launch::ReportFiles::check(step_settings);
  const std::string text = step_settings.text();
  if (!hub_) hub_.emplace("", srun_port_range());
  launch::OwnEnvironment environment;
  environment.set(kRendezvousVariable, wire::Rendezvous{hub_->port(), hub_->secret(), text}.text());
  if (is_mpi_plugin_ && !options_.mpi) environment.set(kByDefaultVariable, "1");
  if (options_.waits_for_children) environment.set(kWaitsForChildrenVariable, "1");
  if (options_.pty) environment.set(kPtyVariable, "1");
  step_settings.exports_torch() ? environment.set(kTorchVariable, "1")
                                : environment.unset(kTorchVariable);
}

void SrunSide::step_created(spank_t spank) {
  if (!hub_ || hub_->started() || !is_ordinary_step(spank)) return;
  const Settings step_settings = settings();
  const auto job = spank_item<uint32_t>(spank, S_JOB_ID);
  const auto step = spank_item<uint32_t>(spank, S_JOB_STEPID);
  const std::vector<std::string> hosts = step_hosts();
  hub_->start({.secret = {},
               .settings = step_settings.text(),
               .under_srun = true,
               .hosts = hosts,
               .by_default = !is_named(),
               .knows_node_states = true,
               .may_lack_plugin = !is_mpi_plugin_,
               .report_files =
                   report_files_.paths(step_settings, std::to_string(job), std::to_string(step)),
               .origin = origin_,
               .node_count = static_cast<uint32_t>(hosts.size())});
  terminator_.emplace(*hub_, job, step, step_settings.grace);
}

std::optional<int> SrunSide::exiting() {
  // srun's forked helpers inherit the exit handler.
  if (!hub_ || ::getpid() != srun_) return std::nullopt;
  terminator_.reset();
  const auto [verdict, trouble] = hub_->stop();
  // Slurm's log is closed by now.
  if (!trouble.empty()) print_message(trouble);
  return verdict;
}

}  // namespace muster::plugin
