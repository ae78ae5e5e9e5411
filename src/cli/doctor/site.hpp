// The Slurm that this host uses: what its files say, and what its controller runs with.
#pragma once

#include "cli/doctor/plugin_file.hpp"
#include "cli/doctor/report.hpp"

namespace muster::doctor {

// A member is empty if its value could not be found.
struct Site {
  // The release of this host's Slurm commands.
  std::optional<Release> release;

  std::string plugstack;
  std::string plugin_dir;
  std::string mpi_default;

  // The PluginDir that the controller runs with, which may be older than slurm.conf's.
  std::string running_plugin_dir;

  // Reads slurm.conf and asks the controller, and adds any failure to `report`. Returns nothing if
  // there is no usable Slurm to check.
  static std::optional<Site> discover(Report &report);
};

// The working nodes whose slurmd has run since before `time`, in seconds since 1970.
std::vector<std::string> nodes_started_before(int64_t time);

// Whether Slurm has been reconfigured since the controller started.
bool has_been_reconfigured();

}  // namespace muster::doctor
