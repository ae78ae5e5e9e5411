// The srun options that affect muster. They are parsed here because SPANK has no call to get them.
#pragma once

#include <optional>

#include "util/types.hpp"

namespace muster::plugin {

struct SrunOptions {
  // --mpi or SLURM_MPI_TYPE. Nothing if the step takes the site's MpiDefault.
  std::optional<std::string> mpi;
  bool no_kill = false;
  // --kill-on-bad-exit=0, as opposed to no such option.
  bool survives_bad_exit = false;
  bool pty = false;
  bool waits_for_children = false;

  // Call it before srun has loaded an MPI plugin, which sets SLURM_MPI_TYPE.
  void read_environment();
  // Call it straight after srun has parsed the options of the step's first component.
  void read_command_line();

 private:
  void set_long(View name, std::optional<View> value);
  void set_short(View letters);
};

}  // namespace muster::plugin
