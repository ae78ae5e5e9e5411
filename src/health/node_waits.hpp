// Waits that the core has no part in, but that the hub must hear of like any other: a rank's wait
// on its own links, or in a foreign protocol's server.
#pragma once

#include <list>

#include "health/node_reporter.hpp"

namespace muster::core {

// Dropping it says that the wait is over.
using Vigil = std::unique_ptr<Scheduled>;

class Vigils : Pinned {
 public:
  // Called at most once, under on-failure=continue. It may drop any vigil.
  using OnDoom = std::function<void(const Fault &)>;

  explicit Vigils(Reporter &reporter) : reporter_(reporter) {}

  Vigil keep(Rank rank, const wire::Subject &subject, OnDoom on_doom);
  // For a wait whose id others share, such as a round that the rank has not yet been entered in.
  Vigil keep(wire::step::Wait wait, OnDoom on_doom);

  // Adds to `waits`, or to those in it that have the same id.
  void list_waits(Reporter::Waits &waits) const;
  void doom(const wire::step::Doomed &doomed);

 private:
  class Kept;

  Reporter &reporter_;
  std::list<Kept *> kept_;
};

}  // namespace muster::core
