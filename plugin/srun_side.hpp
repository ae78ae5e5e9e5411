// The plugin inside srun, sbatch and salloc, all of which run as the user.
#pragma once

#include <span>

#include "launch/report_files.hpp"
#include "plugin/slurm_api.hpp"
#include "plugin/srun_options.hpp"
#include "plugin/terminator.hpp"
#include "util/settings.hpp"

namespace muster::plugin {

class SrunSide {
 public:
  // What Slurm's hooks call, in this order but for mpi_plugin_chosen(). An exception becomes an
  // error message of srun's, and stops the launch.
  void load(std::span<char *const> plugstack_arguments);
  void option_given(const char *settings);
  void mpi_plugin_chosen();
  void options_done();
  void step_created(spank_t spank);

  // Returns the exit code that srun should have instead of `exit_code`, if any.
  std::optional<int> exiting();

 private:
  bool is_named() const;
  Settings settings() const;
  void read_command_line();
  void arm();

  pid_t srun_ = 0;
  std::string plugstack_settings_;
  std::vector<std::string> option_settings_;
  // Whether --muster was given to this command, and to the sbatch or salloc around it.
  bool has_option_ = false;
  bool job_has_option_ = false;
  bool is_mpi_plugin_ = false;
  launch::ReportFiles report_files_;
  std::optional<wire::spawn::Origin> origin_;
  SrunOptions options_;
  bool has_read_command_line_ = false;
  std::optional<launch::HubProcess> hub_;
  std::optional<Terminator> terminator_;
};

}  // namespace muster::plugin
