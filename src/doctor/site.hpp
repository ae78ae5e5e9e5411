// The Slurm that this host uses: what its files say, and what its controller runs with.
#pragma once

#include "doctor/plugin_file.hpp"
#include "doctor/report.hpp"

namespace muster::doctor {

// Any member is empty if it could not be learnt.
struct Site {
  // Of this host's commands.
  std::optional<Release> release;

  std::string plugstack;
  std::string plugin_dir;
  std::string mpi_default;

  struct Controller {
    std::string plugin_dir;
    // When it last read its configuration, in seconds since 1970.
    std::optional<int64_t> configured_at;
  };
  std::optional<Controller> controller;

  // Reports what keeps it from learning more. Nothing if there is no Slurm to go on with.
  static std::optional<Site> survey(Report &report);
};

}  // namespace muster::doctor
