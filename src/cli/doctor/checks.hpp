// The checks of `muster doctor`. None changes anything.
#pragma once

#include "cli/doctor/site.hpp"

namespace muster::doctor {

// Checks the daemons, PMIx, NCCL and this host's limits.
void check_host(Report &report);

// Checks both plugins, and how Slurm is set up for them. Returns true if --mpi=muster is safe to
// try.
bool check_plugins(Report &report, const Site &site);

struct StepOptions {
  unsigned nodes = 0;
  std::string node_list;
  std::string partition;
  Duration timeout{};
};

// Runs `muster check` through srun.
void check_step(Report &report, const StepOptions &options, bool with_mpi_plugin);

// Warns unless every user can read the file.
void check_open_to_all(Report &report, View topic, const std::string &path);

}  // namespace muster::doctor
