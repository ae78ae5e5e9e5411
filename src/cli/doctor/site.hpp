// The Slurm that this host uses: what its files say, and what its controller runs with.
#pragma once

#include "cli/doctor/plugin_file.hpp"
#include "cli/doctor/report.hpp"

namespace muster::doctor {

// Any member is empty if it could not be learnt.
struct Site {
  // Of this host's commands.
  std::optional<Release> release;

  std::string plugstack;
  std::string plugin_dir;
  std::string mpi_default;

  // What the controller runs with, which may be older than the file.
  std::string running_plugin_dir;

  // Reports what keeps it from learning more. Nothing if there is no Slurm to go on with.
  static std::optional<Site> survey(Report &report);
};

// The working nodes whose slurmd has run since before `time`, in seconds since 1970.
std::vector<std::string> nodes_started_before(int64_t time);

// Since the controller started.
bool has_been_reconfigured();

}  // namespace muster::doctor
