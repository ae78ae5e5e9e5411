// The one variable through which srun tells the nodes that a step is muster's, and how to find its
// hub. Only names that start with SLURM survive --export=NONE.
#pragma once

#include "wire/local.hpp"

namespace muster::plugin {

using wire::local::kRendezvousVariable;

// "1/PORT/SECRET/SETTINGS". srun's address is not in it, because slurmd knows that better.
struct Rendezvous {
  uint16_t port = 0;
  Bytes secret;
  std::string settings;

  std::string text() const;
  static Rendezvous parse(View text);
};

}  // namespace muster::plugin
