// The variables through which srun tells the nodes that a step is muster's, and how to find its
// hub. Only names that start with SLURM survive --export=NONE.
#pragma once

#include "wire/local.hpp"

namespace muster::plugin {

using wire::local::kRendezvousVariable;

// srun sets these where they apply, and each node removes them. kByDefaultVariable says that
// SLURM_MPI_TYPE only repeats the site's default, which a nested srun must not take for the user's
// request.
inline constexpr const char *kByDefaultVariable = "SLURM_MUSTER_BY_DEFAULT";
inline constexpr const char *kPtyVariable = "SLURM_MUSTER_PTY";

// The value of kRendezvousVariable: "1/PORT/SECRET/SETTINGS". It omits srun's address, because
// slurmd knows better which address the launch request came from.
struct Rendezvous {
  uint16_t port = 0;
  Bytes secret;
  std::string settings;

  std::string text() const;
  static Rendezvous parse(View text);
};

}  // namespace muster::plugin
