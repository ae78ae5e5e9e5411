// The variable through which srun tells the nodes that a step is muster's, and how to find its hub.
#pragma once

#include "util/types.hpp"

namespace muster::wire {

// The value of local::kRendezvousVariable: "1/PORT/SECRET/SETTINGS". It omits srun's address,
// because slurmd knows better which address the launch request came from.
struct Rendezvous {
  uint16_t port = 0;
  Bytes secret;
  std::string settings;

  std::string text() const;
  static Rendezvous parse(View text);
};

}  // namespace muster::wire
