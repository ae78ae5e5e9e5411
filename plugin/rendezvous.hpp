// The one variable through which srun tells the nodes that a step is muster's, and how to find its
// hub. Only names that start with SLURM survive --export=NONE.
#pragma once

#include "base/types.hpp"

namespace muster::plugin {

inline constexpr const char *kRendezvousVariable = "SLURM_MUSTER_RENDEZVOUS";

// "1/PORT/SECRET/SETTINGS". srun's address is not in it, because slurmd knows that better.
struct Rendezvous {
  uint16_t port = 0;
  Bytes secret;
  std::string settings;

  std::string text() const;
  static Rendezvous parse(View text);
};

}  // namespace muster::plugin
