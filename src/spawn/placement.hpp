// Chooses the nodes of spawned processes, and counts the family's processes on each.
#pragma once

#include <map>

#include "wire/spawn.hpp"

namespace muster::spawn {

class Placement {
 public:
  Placement(const wire::spawn::Allocation &allocation, const wire::Roster &first_world);

  // A host for each new rank: the one with the most free CPUs, among those that its application
  // allows. Throws if it names a host that the job lacks. "localhost" is `callers_host`.
  std::vector<std::string> take(const wire::spawn::Order &order, const std::string &callers_host);
  void give_back(const std::vector<std::string> &hosts);

 private:
  std::vector<std::string> allowed_hosts(const wire::spawn::Application &application,
                                         const std::string &callers_host) const;

  std::vector<std::string> hosts_;
  // Below 0 where there are more processes than CPUs.
  std::map<std::string, int64_t> free_cpus_;
};

}  // namespace muster::spawn
