// The plugin inside srun, sbatch and salloc, all of which run as the user.
#pragma once

#include <span>

#include "launch/hub_process.hpp"
#include "plugin/slurm_api.hpp"

namespace muster::plugin {

class SrunSide {
 public:
  // Each may throw.
  void load(std::span<char *const> plugstack_arguments);
  void option_given(View settings);
  void mpi_plugin_chosen();
  void options_done();
  void step_created(spank_t spank);

  // Returns the exit code that srun should have instead of `exit_code`, if any.
  std::optional<int> exiting(int exit_code);

 private:
  Settings settings() const;
  void arm();

  pid_t srun_ = 0;
  std::string plugstack_settings_;
  std::vector<std::string> option_settings_;
  bool wanted_ = false;
  std::optional<launch::HubProcess> hub_;
};

}  // namespace muster::plugin
