#include "plugin/srun_side.hpp"

#include <slurm/slurm.h>
#include <unistd.h>

#include "launch/task.hpp"
#include "plugin/rendezvous.hpp"

namespace muster::plugin {
namespace {

// A site's firewall lets nodes reach srun on these ports only.
PortRange srun_port_range() {
  slurm_conf_t *configuration = nullptr;
  if (slurm_load_ctl_conf(0, &configuration) != SLURM_SUCCESS) {
    fail(MUSTER_ERR_SYSTEM, "cannot read SrunPortRange: {}", slurm_strerror(errno));
  }
  const uint16_t *range = configuration->srun_port_range;
  const PortRange ports = range == nullptr ? PortRange() : PortRange{range[0], range[1]};
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(26, 5, 0)
  slurm_free_conf(configuration);
#else
  slurm_free_ctl_conf(configuration);
#endif
  return ports;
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
  for (const char *argument : plugstack_arguments) plugstack_settings_ += sprint("{} ", argument);
  launch::OwnEnvironment environment;
  environment.unset(kRendezvousVariable);
  launch::forget_outer_step(environment);
}

Settings SrunSide::settings() const {
  Settings settings;
  settings.apply(plugstack_settings_, "muster's line in plugstack.conf");
  settings.apply_environment();
  for (const std::string &pairs : option_settings_) settings.apply(pairs, "--muster");
  return settings;
}

void SrunSide::option_given(View settings) {
  wanted_ = true;
  // Slurm hands an option without an argument down from sbatch as this text.
  if (settings != "(null)") option_settings_.emplace_back(settings);
}

// Depending on the release, this comes before or after options_done().
void SrunSide::mpi_plugin_chosen() {
  wanted_ = true;
  arm();
}

void SrunSide::options_done() {
  if (!wanted_) return;
  if (spank_context() == S_CTX_LOCAL) return arm();
  // sbatch and salloc refuse a mistake now, not after the job has queued.
  settings();
}

// Only a variable set this early reaches every component of a heterogeneous step. There is one call
// for each component, and all get the settings of the last.
void SrunSide::arm() {
  const std::string text = settings().text();
  if (!hub_) hub_.emplace("", srun_port_range());
  launch::OwnEnvironment().set(kRendezvousVariable,
                               Rendezvous{hub_->port(), hub_->secret(), text}.text());
}

void SrunSide::step_created(spank_t spank) {
  if (hub_ && !hub_->started() && is_ordinary_step(spank)) {
    hub_->start(settings(), true, step_hosts());
  }
}

std::optional<int> SrunSide::exiting(int exit_code) {
  // srun's forked helpers inherit the exit handler.
  if (!hub_ || ::getpid() != srun_) return std::nullopt;
  const auto [verdict, trouble] = hub_->stop();
  if (trouble.empty()) return verdict;
  // Slurm's log is closed by now.
  say(trouble);
  return verdict.value_or(std::max(exit_code, 1));
}

}  // namespace muster::plugin
